"""The switch's features. Pure."""

from __future__ import annotations

from ..._core.errors import Refusal
from ..._core.option import Option
from ..._core.plan import Request

NAME = "container_forwarding"
NO_FILTER, NO_PROXY = FEATURES = ("no_bridge_filter", "no_userland_proxy")
OPTIONS = {"features": Option("list", list(FEATURES), "str")}


def features_of(request: Request) -> list[str]:
    if request.state == "original":
        return []
    typed = [name.lower() for name in request.names("features")] if "features" in request.options else FEATURES
    if unknown := [name for name in typed if name not in FEATURES] or ([] if typed else [""]):
        raise Refusal(f"'{unknown[0]}' is not a feature of {NAME}. Name one of {', '.join(FEATURES)}, or both.")
    return [name for name in FEATURES if name in typed]
