---
network_path:
  protections:
    - text: Traffic monitoring
      says: \(no_packet_sockets\)
  daily_work:
    - text: >-
        The service hotpath-network-path repeats the settings at each boot, over any that were made by hand. After
        resizing a host, run hotpath.linux.apply again.
