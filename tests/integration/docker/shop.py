"""The container web, and what the tests ask for it."""

PUBLISH = "--publish=8080:8080"
# It listens on both, and publishes only the first.
API, HIDDEN = "http://192.0.2.1:8080/", "http://192.0.2.1:9090/"
HOST = {"state": "host", "containers": "web"}
MOVE = {"container_network_state": "host", "container_network_containers": "web"}
UNCONFINE = {"seccomp_state": "disabled", "seccomp_containers": "web"}
