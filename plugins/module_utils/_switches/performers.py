"""What the timed switches change a host with, for a module that must be able to undo them all."""

from __future__ import annotations

from .container_forwarding.setter import Setter as BridgeSetter
from .firewall.managers.swapper import ManagerSwapper
from .network_path.setter import Setter as PathSetter

__all__ = ["BridgeSetter", "ManagerSwapper", "PathSetter"]
