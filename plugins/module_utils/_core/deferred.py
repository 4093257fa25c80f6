"""Lets a switch name its functions without compiling them. Ansible keeps no bytecode, on a host or the controller."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Callable


class Deferred:
    """Stands for a module, which is imported when one of its functions is called.

    The same module must be imported behind TYPE_CHECKING, which also makes Ansible ship it.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, function: str) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            return getattr(import_module(self._name), function)(*arguments)

        call.__module__ = self._name
        return call


def deferred_class(beside: str, module: str, name: str) -> Callable[[], Any]:
    """One that only some of Ansible's modules need. Each of those must import it behind TYPE_CHECKING."""
    return lambda: getattr(import_module(f"{beside.rpartition('.')[0]}.{module}"), name)


def deferred(beside: str, *names: str) -> list[Deferred]:
    return [Deferred(f"{beside.rpartition('.')[0]}.{name}") for name in names]
