"""What a step of the user's own depends on. A resumed tuning measures it again if any of that has changed."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from ansible.errors import AnsibleError

from ..._input.variables import Variables

_FILE, _WORD = re.compile(rb"[\w./-]+\.\w+"), re.compile(rb"[A-Za-z_]\w*")
_SOURCES = (".yml", ".yaml", ".j2")
# Ansible's own differ from run to run, and ours are compared where they matter.
_NOT_THE_USERS = re.compile(r"(ansible|hotpath|benchmark)_.*|__.*|vars|hostvars|groups|omit|play_hosts|environment")


def digest_of(paths: Sequence[str], variables: Variables) -> str:
    """Of the files, of the tasks and templates that they name, and of the variables that any of them names."""
    files = [Path(path) for path in paths]
    folders = list(dict.fromkeys(file.parent / below for file in files for below in ("", "templates")))
    texts, names = [file.read_bytes() for file in files], set()
    # The list grows while it is read.
    for text in texts:
        for file in (folder / word.decode() for word in _FILE.findall(text) for folder in folders):
            with contextlib.suppress(OSError):
                if file.resolve() not in files and file.suffix in _SOURCES and file.is_file():
                    texts.append(file.read_bytes())
                    files.append(file.resolve())
        for name in (word.decode() for word in _WORD.findall(text)):
            if name not in names and name in variables.typed and not _NOT_THE_USERS.fullmatch(name):
                names.add(name)
                # As it was typed, since it may be a template that only the tasks can render. A vault may be locked.
                with contextlib.suppress(AnsibleError):
                    texts.append(f"{name}={variables.typed[name]!r}".encode(errors="replace"))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()
