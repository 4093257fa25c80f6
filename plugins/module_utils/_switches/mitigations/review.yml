---
cpu_mitigations:
  protections:
    - text: Memory isolation
      state: disabled
  controls:
    # Red Hat's guides read the boot entries. Ubuntu's reads the menu, and lacks the first two checks.
    - text: The kernel boots with pti=on
      says: (loader/entries|kernelopts).*\((meltdown\b|pti=off)
      outcome: fails
      check: grub2_pti_argument
      stig: RHEL-09-212050, OL08-00-040004
      nist: SI-16
    - text: The kernel boots with mds=full
      says: (loader/entries|kernelopts).*\(mds\b
      outcome: fails
      check: grub2_mds_argument
    - text: The kernel boots with spectre_v2=on
      says: \(spectre_v2\b
      outcome: fails
      check: grub2_spectre_v2_argument
    - text: The kernel boots with l1tf=flush
      says: \(l1tf\b
      outcome: fails
      check: grub2_l1tf_argument
    - text: The kernel boots with spec_store_bypass_disable=prctl
      says: \(spec_store_bypass\b
      outcome: fails
      check: grub2_spec_store_bypass_disable_argument
    - text: &debian In some guides, such as Debian's, this check reads only your own line of /etc/default/grub.
      says: \((meltdown\b|pti=off)
      unless_it_says: &entries loader/entries|kernelopts
      outcome: wrongly passes
      check: grub2_pti_argument
      nist: SI-16
    - text: *debian
      says: \(mds\b
      unless_it_says: *entries
      outcome: wrongly passes
      check: grub2_mds_argument
    - text: *debian
      says: \(spectre_v2\b
      unless_it_says: *entries
      outcome: wrongly passes
      check: grub2_spectre_v2_argument
    - text: *debian
      says: \(l1tf\b
      unless_it_says: *entries
      outcome: wrongly passes
      check: grub2_l1tf_argument
    - text: *debian
      says: \(spec_store_bypass\b
      unless_it_says: *entries
      outcome: wrongly passes
      check: grub2_spec_store_bypass_disable_argument
    - text: >-
        CPU mitigations are not disabled. It looks only for mitigations=off, in your own line of /etc/default/grub.
      outcome: wrongly passes
      check: grub2_mitigation_argument
      stig: OL08-00-010424
      nist: CM-6(b)
  daily_work:
    - text: >-
        /sys/devices/system/cpu/vulnerabilities says Vulnerable, and vulnerability scanners report that. New kernels
        get the same parameters. Never run untrusted code on these hosts.
