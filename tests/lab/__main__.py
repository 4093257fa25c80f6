"""The lab's command line: python -m tests.lab --help."""

from __future__ import annotations

import argparse
import os
import sys

from . import demo, hosts
from .system import LabError, run_attached


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab")
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="start hosts and leave them running")
    up.add_argument("kind", choices=hosts.KINDS)
    commands.add_parser("down", help="remove all hosts")
    commands.add_parser("demo", help="inspect, tune and restore a host").add_argument(
        "kind", choices=["container", "vm", "live"]
    )
    guard = commands.add_parser("guard", help="run a command, and remove the hosts that it leaves behind")
    guard.add_argument("argv", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    try:
        if os.geteuid() != 0:
            raise LabError("The lab makes namespaces and mounts, so it needs root. Run this with sudo.")
        if arguments.command == "up":
            hosts.up(arguments.kind)
        elif arguments.command == "down":
            hosts.down()
        elif arguments.command == "demo" and arguments.kind == "live":
            demo.run_live()
        elif arguments.command == "demo":
            demo.run(arguments.kind)
        else:
            with hosts.cleaned_up():
                run_attached(arguments.argv)
    except LabError as error:
        print(f"lab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lab: interrupted", file=sys.stderr)
        return 130
    return 0


sys.exit(main())
