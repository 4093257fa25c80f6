"""Keeps each switch's record on disk, as versioned JSON that only root can read."""

from __future__ import annotations

import contextlib
import hashlib
import json
from dataclasses import asdict
from typing import Any

from .errors import HotpathError, Refusal
from .host import Host, Moment, draft_of
from .plan import Request
from .record import Record

DIRECTORY = "/var/lib/hotpath"
VERSION = 3


class Journal:
    def __init__(self, host: Host, switch: str, directory: str = DIRECTORY) -> None:
        self._host = host
        self._directory = directory
        self._path = f"{directory}/{switch}.json"

    @property
    def exists(self) -> bool:
        return self._host.exists(self._path)

    def load(self) -> Record:
        text = self._host.read(self._path)
        return Record() if text is None else decode(text, self._path)

    def save(self, record: Record) -> None:
        self._host.make_directory(self._directory, 0o700)
        self._host.write(self._path, encode(record), 0o600)

    def has_leftovers(self) -> bool:
        """Whether a run was killed while it saved its first record, or dropped its last."""
        empty = self._host.exists(self._directory) and not self._host.names_in(self._directory)
        return empty or self._host.exists(draft_of(self._path))

    def drop(self) -> None:
        self._host.remove(self._path)
        self._host.discard_draft(self._path)
        self._host.remove_directory_if_empty(self._directory)


def readable(host: Host) -> list[tuple[Journal, Record]]:
    """Of every switch. A damaged journal is its own switch's to report."""
    found = []
    for journal in (
        Journal(host, name[: -len(".json")]) for name in host.names_in(DIRECTORY) if name.endswith(".json")
    ):
        with contextlib.suppress(HotpathError):
            found.append((journal, journal.load()))
    return found


def encode(record: Record) -> str:
    body = asdict(record)
    return json.dumps({"version": VERSION, "sha256": _digest(body), "record": body}, indent=1) + "\n"


def decode(text: str, path: str) -> Record:
    try:
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise Refusal(
                f"{path} has format version {stored['version']}, and this release reads up to {VERSION}. Upgrade "
                "hotpath.linux; the undo journal was left as it is."
            )
        body = stored["record"]
        # An undo from a journal that lost one firewall rule would look like a success.
        if stored["sha256"] != _digest(body):
            raise ValueError("its checksum does not match")
        moments = {name: body[name] and Moment(**body[name]) for name in ("began_at", "applied_at")}
        record = Record(**{**body, **moments, "request": Request(**body["request"])})
        if stored["version"] < VERSION:
            # A host compiles what is imported, on every call.
            from .old_journals import convert

            convert(record)
        return record
    except (ValueError, KeyError, TypeError) as error:
        raise Refusal(
            f"The undo journal {path} is damaged ({error}) and was left as it is. Restore it from a backup, or undo "
            "the switch by hand as its manual page shows and then remove the file."
        ) from error


def _digest(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()
