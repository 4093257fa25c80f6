---
galaxy_info:
  author: hotpath.linux maintainers
  description: Remove the seccomp filters of systemd services, or put them back
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
