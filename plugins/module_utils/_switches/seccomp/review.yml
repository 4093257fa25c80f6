---
seccomp:
  protections:
    - text: The system call filter
      state: disabled
  controls:
    - text: The default seccomp profile is not disabled
      state: disabled
      option: containers
      outcome: fails
      check: Docker Bench 5.22
      cis: Docker 5.22
    - text: The default seccomp profile is not disabled. It does not see the daemon's own setting.
      state: disabled
      option: engines
      unless_option: containers
      outcome: wrongly passes
      check: Docker Bench 5.22
      cis: Docker 5.22
  daily_work:
    - text: >-
        A drop-in overrides the filter settings in the service's unit file. systemctl cat shows it, and
        systemd-analyze security rates the service worse.
      state: disabled
      option: services
    - text: >-
        Your deployment must create the container with seccomp=unconfined, or the filter returns with the next release.
      state: disabled
      option: containers
