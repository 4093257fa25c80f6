---
cpu_mitigations:
  protections:
    - text: Memory isolation
      state: disabled
  controls:
    - text: Page table isolation is on
      says: \(meltdown\b
      outcome: fails
      check: grub2_pti_argument
      stig: RHEL-09-212050
      nist: SI-16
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
