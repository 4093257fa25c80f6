"""The command line that made a container. Podman makes a changed copy from nothing else."""

from __future__ import annotations

from typing import NamedTuple, Sequence, Tuple

# A long name, and its value. That of a flag which takes none is true.
Option = Tuple[str, str]
_LONG = {
    **{"a": "attach", "c": "cpu-shares", "d": "detach", "e": "env", "h": "hostname", "i": "interactive", "l": "label"},
    **{"m": "memory", "P": "publish-all", "p": "publish", "q": "quiet", "t": "tty", "u": "user", "v": "volume"},
    **{"w": "workdir", "net": "network", "dns-opt": "dns-option"},
}
_WITHOUT_VALUE = {
    *("detach", "disable-content-trust", "env-host", "http-proxy", "init", "interactive", "no-healthcheck"),
    *("no-hostname", "no-hosts", "oom-kill-disable", "passwd", "privileged", "publish-all", "quiet", "read-only"),
    *("read-only-tmpfs", "replace", "rm", "rmi", "rootfs", "sig-proxy", "tls-verify", "tty", "unsetenv-all"),
}


class Command(NamedTuple):
    options: list[Option]
    # What follows the image.
    arguments: list[str]


def parse(words: Sequence[str]) -> Command | None:
    """None where the container was not made by `run` or `create`, but through the API or from a Kubernetes file."""
    start = next((place for place, word in enumerate(words) if word in ("run", "create")), None)
    if start is None or {"pod", "kube", "play"}.intersection(words[:start]):
        return None
    options: list[Option] = []
    rest = iter(words[start + 1 :])
    for word in rest:
        if word == "--" or not word.startswith("-"):
            return Command(options, list(rest)[word == "--" :])
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            name = _LONG.get(name, name)
            options.append((name, value if has_value else "true" if name in _WITHOUT_VALUE else next(rest, "")))
            continue
        for place, letter in enumerate(word[1:], 2):
            name, tail = _LONG.get(letter, letter), word[place:]
            if name in _WITHOUT_VALUE and not tail.startswith("="):
                options.append((name, "true"))
                continue
            options.append((name, tail[1:] if tail.startswith("=") else tail or next(rest, "")))
            break
    return None
