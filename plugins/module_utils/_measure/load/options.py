"""The options of the module http_benchmark. The role benchmark has a variable for most of them."""

from __future__ import annotations

from ..._core.option import ACCEPT, Option

MAX_SECONDS_OF_SLICES = 3600
SLICES = {
    "start_at": Option("float", required=True, most=10**11),
    "period": Option("float", required=True, least=0.01, most=600),
    "settle": Option("float", required=True, most=60),
    "seconds": Option("float", required=True, least=0.01, most=60),
    "count": Option("int", required=True, least=1, most=10_000),
}
# A result always shows these.
NUMBERS = {
    "duration": Option("int", 10, least=1, most=3600),
    "warmup": Option("int", 2, most=3600),
    "runs": Option("int", 1, most=100),
    "connections": Option("int", 64, least=1, most=100_000),
    "threads": Option("int", 2, least=1, most=1024),
    "timeout": Option("int", 5, least=1, most=3600),
    "startup_timeout": Option("int", 60, most=3600),
}
OF_THE_ROLE = {
    "url": Option("str", no_log=True),
    "method": Option("str", "GET"),
    "headers": Option("dict", {}, no_log=True),
    "body": Option("raw", no_log=True),
    # Raw, because Ansible's complaint about a wrong type would quote the secrets.
    "requests": Option("raw", no_log=True),
    "expect": Option("str"),
    "rate": Option("float", least=0.1, most=10_000_000),
    "keepalive": Option("bool", True),
    "http_version": Option("raw", "1.1"),
    "max_error_percent": Option("float", 0, most=50),
    "command": Option("str", no_log=True),
    "accept": ACCEPT,
    "tool": Option("str", "auto", choices=("auto", "wrk", "h2load")),
    **NUMBERS,
}
OPTIONS = {
    **OF_THE_ROLE,
    "install": Option("bool", False),
    "start_at": Option("float"),
    "slices": Option("dict", options=SLICES),
}
