"""What one task leaves for a later one. Each task runs in a process of its own, and facts would show in the output."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import Generic, TypeVar
from urllib.parse import quote, unquote

from ansible import constants

Value = TypeVar("Value")


class Scratch(Generic[Value]):
    """One value for each host, or one for the run. Ansible makes the folder private, and removes it when it ends."""

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def get(self, host: str = "") -> Value | None:
        path = self._path(host)
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def require(self, host: str = "") -> Value:
        if (value := self.get(host)) is None:
            raise AssertionError(f"No earlier task has left the {self._topic}.")
        return value

    def put(self, value: Value, host: str = "") -> None:
        path = self._path(host)
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f"draft-{os.getpid()}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(path)

    def claim(self, name: str) -> bool:
        """True for the first of all tasks that ask."""
        path = self._path(name)
        path.parent.mkdir(exist_ok=True)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def hosts(self) -> list[str]:
        return [unquote(path.name.removeprefix("of-")) for path in self._path("").parent.glob("of-*")]

    def forget(self, host: str) -> None:
        self._path(host).unlink(missing_ok=True)

    def clear(self) -> None:
        for path in self._path("").parent.glob("*"):
            path.unlink()

    def _path(self, host: str) -> Path:
        return Path(constants.DEFAULT_LOCAL_TMP, f"hotpath-{self._topic}", f"of-{quote(host, safe='')}")
