"""Reads what ansible-doc shows."""

import ast

import yaml

from tests.support.distribution import ROOT

MODULES = sorted(path.stem for path in (ROOT / "plugins/modules").glob("[!_]*.py"))
# The role switch is private, and reads no variable of the user's.
ROLES = sorted(path.name for path in (ROOT / "roles").iterdir() if path.name != "switch")


def module(name, section):
    statements = ast.parse((ROOT / f"plugins/modules/{name}.py").read_text()).body
    (text,) = (one.value.value for one in statements if isinstance(one, ast.Assign) and one.targets[0].id == section)
    return yaml.safe_load(text)


def role(name):
    return yaml.safe_load((ROOT / f"roles/{name}/meta/argument_specs.yml").read_text())["argument_specs"]["main"]


def defaults(name):
    path = ROOT / f"roles/{name}/defaults/main.yml"
    return yaml.safe_load(path.read_text()) if path.exists() else {}
