---
api_servers:
  hosts:
    api1: {ansible_host: api}
    # Always left out by --limit.
    api2: {ansible_host: client}
load:
  hosts:
    load1: {ansible_host: client}
