"""Halves the time that a host spends on importing our code, which it has to compile anew on every call."""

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


# Not on the controller, which reads our files from a folder.
if isinstance(__spec__.loader, zipimporter):
    sys.path_hooks.insert(0, _SourceImporter)
