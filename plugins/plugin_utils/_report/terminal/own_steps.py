"""What apply and restore say of the user's own steps. They run none, since nothing shows whether one is in force."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ....module_utils._core.errors import HotpathError
from ..._input.decision import Decision, decision_in
from ..._input.variables import Variables
from ..._tune.log.standing import own_steps_left
from ..._tune.log.store import Store


def notes(playbook: str, variables: Variables, hosts: Collection[str]) -> list[str]:
    decision = Decision()
    # A bad decision has failed its hosts already, and bad results must not fail a restore.
    with contextlib.suppress(HotpathError):
        decision = decision_in(variables) or decision
    if playbook == "apply":
        return [
            f"Not applied: your own step {name}, which the decision keeps. Roll {files['apply']} out with a playbook "
            "of your own."
            for name, files in decision.own_steps.items()
            # apply has refused any other, and its steps may yet fail.
            if decision.finished
        ]
    undo = [(name, files["undo"]) for name, files in decision.own_steps.items()]
    with contextlib.suppress(HotpathError):
        if latest := Store.of(variables).load():
            undo += [(name, own.undo) for name, own in own_steps_left(latest.standing, hosts).items()]
    return [
        f"Not undone: your own step {name}. Where it is applied, run {file} with a playbook of your own."
        for name, file in dict.fromkeys(undo)
    ]
