"""The lab's network namespaces. The machine's own namespace is never touched."""

from __future__ import annotations

from .system import PREFIX, run


def namespace(name: str) -> str:
    return PREFIX + name


def create(name: str) -> None:
    run("ip", "netns", "add", namespace(name))
    run("ip", "-n", namespace(name), "link", "set", "lo", "up")


def join(host_numbers: dict[str, int]) -> None:
    """Connect two namespaces; each gets 192.0.2.N and 2001:db8::N on eth0."""
    first, second = map(namespace, host_numbers)
    run("ip", "-n", first, "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", second)
    for name, number in host_numbers.items():
        inside = ("ip", "-n", namespace(name))
        run(*inside, "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
        run(*inside, "address", "add", f"2001:db8::{number}/64", "dev", "eth0", "nodad")
        run(*inside, "link", "set", "eth0", "up")


def join_at(hub: str, addresses: dict[str, str]) -> None:
    """Makes them all. The hub has a bridge with 192.0.2.1, which is the others' gateway."""
    for name in (hub, *addresses):
        create(name)
    middle = ("ip", "-n", namespace(hub))
    run(*middle, "link", "add", "br0", "up", "type", "bridge")
    run(*middle, "address", "add", "192.0.2.1/24", "dev", "br0")
    for name, address in addresses.items():
        inside = ("ip", "-n", namespace(name))
        run(*middle, "link", "add", name, "up", "master", "br0", "type", "veth", "peer", "eth0", "netns", inside[-1])
        run(*inside, "address", "add", f"{address}/24", "dev", "eth0")
        run(*inside, "link", "set", "eth0", "up")
        run(*inside, "route", "add", "default", "via", "192.0.2.1")


def naming(addresses: dict[str, str]) -> str:
    """A shell command, in the folder that has a host's root, which lets it resolve those names."""
    names = "".join(f"{address} {name}\\n" for name, address in addresses.items())
    return f"printf '127.0.0.1 localhost\\n{names}' >root/etc/hosts"


def add_tap(name: str, address: str) -> None:
    inside = ("ip", "-n", namespace(name))
    run(*inside, "tuntap", "add", "tap0", "mode", "tap", "multi_queue")
    run(*inside, "address", "add", address, "dev", "tap0")
    # Always the same, because the machine's snapshot remembers it.
    run(*inside, "link", "set", "tap0", "address", "02:00:00:00:00:01", "up")


def remove(name: str) -> None:
    run("ip", "netns", "delete", namespace(name))


def set_reachable(name: str, is_reachable: bool) -> None:
    """For a host of the fleet, whose SSH comes over loopback. Its open connections go silent, and are not closed."""
    run("ip", "-n", namespace(name), "link", "set", "lo", "up" if is_reachable else "down")


def remove_all() -> None:
    for line in run("ip", "netns", "list").splitlines():
        if line.startswith(PREFIX):
            run("ip", "netns", "delete", line.split()[0])
