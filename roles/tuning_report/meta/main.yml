---
galaxy_info:
  author: hotpath.linux maintainers
  description: Write the results, decision and report of a tuning
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
