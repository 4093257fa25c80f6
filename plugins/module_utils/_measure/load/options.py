"""The options of the module http_benchmark. The role benchmark has a variable for most of them."""

from __future__ import annotations

from typing import Any

OPTIONS: dict[str, dict[str, Any]] = {
    "url": {"type": "str", "required": True, "no_log": True},
    "method": {"type": "str", "default": "GET"},
    "headers": {"type": "dict", "default": {}, "no_log": True},
    "body": {"type": "raw", "no_log": True},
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
}
