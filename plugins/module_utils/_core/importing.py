"""Halves the time that a host spends on compiling our code, which it does on every call. That is a sixth of a look."""

from __future__ import annotations

import os
import sys
from zipimport import zipimporter


class _SourceImporter(zipimporter):
    """Python's own compiles each file twice, first only to learn its name. Ansible's archive holds only source."""

    def __init__(self, path: str) -> None:
        if "ansible_collections" not in path:
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        stem = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


def compile_only_once() -> None:
    # Not on the controller, which reads our files from a folder.
    if isinstance(__spec__.loader, zipimporter):
        sys.path_hooks.insert(0, _SourceImporter)
        # Or the folders that have been imported from would keep Python's own.
        sys.path_importer_cache.clear()
