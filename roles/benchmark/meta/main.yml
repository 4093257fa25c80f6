---
galaxy_info:
  author: hotpath.linux maintainers
  description: Measure the throughput and latency of an HTTP service
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
