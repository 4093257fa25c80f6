"""Builds a thing once, and again only when its recipe changes."""

from __future__ import annotations

import fcntl
import hashlib
from collections.abc import Callable
from pathlib import Path

from .system import CACHE, run


def cached(kind: str, recipe: bytes, build: Callable[[Path], None]) -> Path:
    target = CACHE / f"{kind}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Labs that run side by side share the cache.
    with (CACHE / f"{kind}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (target / "complete").exists():
            print(f"lab: building {target}", flush=True)
            for outdated in CACHE.glob(f"{kind}-*"):
                run("rm", "-rf", "--one-file-system", outdated)
            target.mkdir(mode=0o700)
            build(target)
            (target / "complete").touch()
    return target
