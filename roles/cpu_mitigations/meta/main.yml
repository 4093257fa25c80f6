---
galaxy_info:
  author: hotpath.linux maintainers
  description: Switch CPU speculation mitigations off, or back
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
