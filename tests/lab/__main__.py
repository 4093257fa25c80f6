"""The lab's command line: python -m tests.lab --help."""

from __future__ import annotations

import argparse
import os
import sys

from . import hosts
from .system import LabError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("up").add_argument("kind", choices=["container", "vm"])
    commands.add_parser("down")
    a = parser.parse_args()
    hosts.up(a.kind) if a.command == "up" else hosts.down()
    return 0

sys.exit(main())
