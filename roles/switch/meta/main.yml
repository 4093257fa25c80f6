---
galaxy_info:
  author: hotpath.linux maintainers
  description: Private. Drives the switch roles through restart, reboot and health check
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
