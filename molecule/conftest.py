"""The lab's hosts, for the verifiers."""

from tests.support.fixtures import api, api_firewall, client, vm, vm_firewall

__all__ = ["api", "api_firewall", "client", "vm", "vm_firewall"]
