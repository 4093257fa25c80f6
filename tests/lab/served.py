"""Gives a lab host a service and its traffic, for watching.

Over veth, the kernel does a packet's work in the time of its sender. So the load runs inside the host, from a network
namespace of its own. The work for the packets that arrive then counts as the host's, as it does with a real card.
"""

from __future__ import annotations

from . import ordinary, ssh

URL = "http://192.0.2.1:8080/"
_CONNECTIONS = 64
LOAD = f"nsenter --net=/run/netns/outside wrk -t1 -c{_CONNECTIONS} {URL}"
_OUTSIDE = """
    ip netns add outside; ip link add eth0 up type veth peer eth0 netns outside
    ip address add 192.0.2.1/24 dev eth0
    ip -n outside address add 192.0.2.2/24 dev eth0; ip -n outside link set eth0 up
"""
_ANSWERS = "curl --silent --fail --retry 30 --retry-all-errors --retry-delay 1 http://127.0.0.1:8080/"


def blocklist(count: int) -> str:
    """So many of the addresses stay, in front of the rule for established connections."""
    kept = f"awk '!/ -s 198.18./ || ++n <= {count}' /etc/iptables/rules.v4 >/run/rules"
    return f"{kept}; cp /run/rules /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4"


def working(conf: str, matches: int) -> str:
    """nginx then does work of its own for each request: each match of this pattern takes it some microseconds."""
    pattern = r"if ($text ~ \"^(a|aa)+(b|c)d\") { return 500; }"
    return (
        f"""sed -i 's/location = \\/ {{/& set $text {"a" * 14}bcd; {pattern * matches}/' {conf}"""
        if matches
        else "true"
    )


def plain(host: str, rules: int, matches: int = 0) -> None:
    """nginx as api.service."""
    work = working("/etc/nginx/api.conf", matches)
    ssh.run_on(host, f"set -e; {_OUTSIDE}\n{blocklist(rules)}; {work}; systemctl restart api; {_ANSWERS}")


def in_containers(host: str, up: str, matches: int = 0) -> None:
    ordinary.prepare(f"{_OUTSIDE}\n{working(f'{ordinary.FOLDER}/app.conf', matches)}\n{up}", host)


def paced(host: str, rate: float) -> str:
    """The options with which the load sends about so many requests a second, however fast the host is."""
    script = f"function delay() return math.random(0, {round(2000 * _CONNECTIONS / rate)}) end"
    ssh.run_on(host, f"echo '{script}' >/run/paced.lua")
    return "-s /run/paced.lua"


def start_traffic(host: str, options: str = "") -> None:
    ssh.run_on(host, f"systemd-run --quiet --unit=traffic {LOAD} {options} -d1h")


def stop_traffic(host: str) -> None:
    ssh.run_on(host, "systemctl stop traffic")
