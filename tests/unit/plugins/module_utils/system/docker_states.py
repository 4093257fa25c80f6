"""Docker as the switches find it."""

from plugins.module_utils._system.containers.docker.daemon import Daemon
from plugins.module_utils._system.systemd.units import Unit

ABSENT = Daemon(Unit({}))
INSTALLED = Daemon(Unit({"LoadState": "loaded"}))
BROKEN = Daemon(Unit({"LoadState": "loaded", "ActiveState": "failed"}))
