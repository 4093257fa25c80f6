"""The names of what exists only while a container is recreated."""

from __future__ import annotations

# After a container's name: its copy that never starts, itself once it has stopped, its successor until then, and a
# successor that had to give way, until its files are saved.
SPARE, OLD, NEW, FAILED = KEPT_ASIDE = (".hotpath-spare", ".hotpath-old", ".hotpath-new", ".hotpath-failed")
FILES_RISK = "container_files"


def marker_of(engine: str) -> str:
    """This file exists as long as any of those do, and lists the containers whose successor is verified."""
    return f"/var/lib/hotpath.recreating-{engine}"
