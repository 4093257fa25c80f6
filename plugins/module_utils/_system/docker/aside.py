"""The names of what exists only while a container is recreated."""

from __future__ import annotations

# After a container's name: its copy that never starts, itself once it has stopped, and its successor until then.
SPARE, OLD, NEW = KEPT_ASIDE = (".hotpath-spare", ".hotpath-old", ".hotpath-new")
# It exists as long as any of those do, and lists the containers whose successor is verified.
RECREATING = "/var/lib/hotpath.recreating"
FILES_RISK = "container_files"
