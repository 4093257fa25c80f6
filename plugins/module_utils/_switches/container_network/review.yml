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
