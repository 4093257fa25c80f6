---
galaxy_info:
  author: hotpath.linux maintainers
  description: Exempt new processes from system call auditing, or go back
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
