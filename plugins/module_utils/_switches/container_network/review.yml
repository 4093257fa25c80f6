---
container_network:
  protections:
    - text: Network isolation
  controls:
    - text: The host's network namespace is not shared
      outcome: fails
      check: Docker Bench 5.10
      cis: Docker 5.10
  daily_work:
    - text: >-
        Your deployment must create the container with host networking. docker port shows nothing, and two copies of
        the container cannot listen on the same port.
    - text: >-
        The service hotpath-container-network keeps an nftables table loaded, which closes the private ports. A new
        private port needs a rule of your own.
      says: stays closed
