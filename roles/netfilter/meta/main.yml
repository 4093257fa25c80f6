---
galaxy_info:
  author: hotpath.linux maintainers
  description: Move an iptables firewall to native nftables, remove it, or go back
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
allow_duplicates: true
