---
cpu_mitigations:
  protections:
    - text: Memory isolation
      state: disabled
  controls:
    # Of these five, Ubuntu's guide has the last three.
    - text: The kernel boots with pti=on
      says: \((meltdown\b|pti=off)
      unless_it_says: &drop_in grub\.d/
      outcome: fails
      check: grub2_pti_argument
      stig: RHEL-09-212050, OL08-00-040004
      nist: SI-16
    - text: The kernel boots with mds=full
      says: \(mds\b
      unless_it_says: *drop_in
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
    - text: &debian In Debian's guide, this check reads only /etc/default/grub, and our drop-in overrides that.
      says: grub\.d/.*\((meltdown\b|pti=off)
      outcome: wrongly passes
      check: grub2_pti_argument
      nist: SI-16
    - text: *debian
      says: grub\.d/.*\(mds\b
      outcome: wrongly passes
      check: grub2_mds_argument
    - text: *debian
      says: grub\.d/.*\(spectre_v2\b
      outcome: wrongly passes
      check: grub2_spectre_v2_argument
    - text: *debian
      says: grub\.d/.*\(l1tf\b
      outcome: wrongly passes
      check: grub2_l1tf_argument
    - text: *debian
      says: grub\.d/.*\(spec_store_bypass\b
      outcome: wrongly passes
      check: grub2_spec_store_bypass_disable_argument
    - text: CPU mitigations are not disabled
      says: \(mitigations=off\)
      outcome: fails
      check: grub2_mitigation_argument
      stig: OL08-00-010424
      nist: CM-6(b)
    - text: CPU mitigations are not disabled. It looks only for mitigations=off.
      unless_it_says: \(mitigations=off\)
      outcome: wrongly passes
      check: grub2_mitigation_argument
      stig: OL08-00-010424
      nist: CM-6(b)
  daily_work:
    - text: >-
        /sys/devices/system/cpu/vulnerabilities says Vulnerable, and vulnerability scanners report that. New kernels
        get the same parameters. Never run untrusted code on these hosts.
