"""The options of the module http_benchmark. The role benchmark has a variable for most of them."""

from __future__ import annotations

from typing import Any

OPTIONS: dict[str, dict[str, Any]] = {
    "url": {"type": "str", "no_log": True},
    "method": {"type": "str", "default": "GET"},
    "headers": {"type": "dict", "default": {}, "no_log": True},
    "body": {"type": "raw", "no_log": True},
    # Raw, because Ansible's complaint about a wrong type would quote the secrets.
    "requests": {"type": "raw", "no_log": True},
    "expect": {"type": "str"},
    "rate": {"type": "float"},
    "keepalive": {"type": "bool", "default": True},
    "http_version": {"type": "raw", "default": "1.1"},
    "max_error_percent": {"type": "float", "default": 0},
    "command": {"type": "str", "no_log": True},
    "accept": {"type": "list", "elements": "str", "default": []},
    "tool": {"type": "str", "choices": ["auto", "wrk", "h2load"], "default": "auto"},
    "install": {"type": "bool", "default": False},
    "duration": {"type": "int", "default": 10},
    "warmup": {"type": "int", "default": 2},
    "runs": {"type": "int", "default": 1},
    "connections": {"type": "int", "default": 64},
    "threads": {"type": "int", "default": 2},
    "timeout": {"type": "int", "default": 5},
    "startup_timeout": {"type": "int", "default": 60},
    "start_at": {"type": "float"},
    "slices": {
        "type": "dict",
        "options": {
            "start_at": {"type": "float", "required": True},
            "period": {"type": "float", "required": True},
            "settle": {"type": "float", "required": True},
            "seconds": {"type": "float", "required": True},
            "count": {"type": "int", "required": True},
        },
    },
}
