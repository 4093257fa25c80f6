"""Plans the change of the live rules, and the way back from it. Both ways, rules are loaded before others go."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._core.plan import Plan, Run, SetFile, Step
from . import dump, emit, rulesets
from .kernel import BACKENDS
from .observe import Observed
from .rulesets import Rulesets


@dataclass
class Move(Plan):
    """A plan whose first steps change what is live. The others wait until that is confirmed."""

    on_trial: int = 0
    # Takes back those first steps, however many of them were done.
    revert: list[Step] = field(default_factory=list)
    # Dry runs of the revert, which must pass before anything changes.
    rehearsal: list[Step] = field(default_factory=list)


def change(observed: Observed, before: Rulesets, after: Rulesets, script: str | None, groundwork: list[Step]) -> Move:
    """From some of the live iptables tables to others.

    `script` replaces our own tables: empty to delete them, None to leave them.
    """
    loads, removals = _iptables(before, after)
    back_loads, back_removals = _iptables(after, before)
    if script is not None:
        _add_translation(loads, removals, script, "load the translated firewall")
        _add_translation(back_loads, back_removals, observed.ours_script, "load the earlier translation")
    # The revert needs the modules too, even where the change was cut off before it unblocked them.
    unblocking = [step for step in groundwork if isinstance(step, SetFile)]
    blocking = [SetFile(step.path, step.after, step.before) for step in unblocking]
    steps = [*groundwork, *loads, *removals]
    revert = [*unblocking, *back_loads, *back_removals, *blocking]
    # Before the groundwork, the kernel cannot be asked.
    rehearsal = [] if groundwork else [_dry_run(step) for step in revert if isinstance(step, Run)]
    return Move(steps=steps, on_trial=len(steps), revert=revert, rehearsal=rehearsal)


def unhook_idle_tables(observed: Observed) -> list[Step]:
    """A table of the nft back end without rules may still have its hooks."""
    steps: list[Step] = []
    for command, backend in BACKENDS.items():
        hooked = {one.table for one in observed.live.hooks if (one.backend, one.family) == ("nft", backend.family)}
        idle = sorted(hooked.difference(observed.live.iptables.get(command, {})))
        if idle and backend.kind == "nft":
            steps.append(
                _restore(f"unhook the idle tables of {command}", command, {one: dump.Table(one) for one in idle})
            )
    return steps


def _iptables(before: Rulesets, after: Rulesets) -> tuple[list[Step], list[Step]]:
    loads: list[Step] = []
    removals: list[Step] = []
    for command in sorted({*before, *after}):
        old, new = before.get(command, {}), after.get(command, {})
        loading = {name: table for name, table in new.items() if not rulesets.same(old.get(name), table)}
        going = {name: _emptied(command, table) for name, table in old.items() if name not in new}
        if loading:
            loads.append(_restore(f"load the rules into {command}", command, loading))
        if going:
            removals.append(_restore(f"empty {command}", command, going))
    return loads, removals


def _add_translation(loads: list[Step], removals: list[Step], script: str, purpose: str) -> None:
    # A family that the script does not mention must go in the same transaction.
    clean = "".join(map(emit.removal, sorted({backend.family for backend in BACKENDS.values()})))
    if script:
        loads.append(Run(purpose, ("nft", "-f", "-"), clean + script))
    else:
        removals.append(Run("delete the translated firewall", ("nft", "-f", "-"), clean))


def _dry_run(step: Run) -> Step:
    return replace(step, argv=("nft", "--check", *step.argv[1:]) if step.argv[0] == "nft" else (*step.argv, "--test"))


def _emptied(command: str, table: dump.Table) -> dump.Table:
    # A legacy chain keeps its policy unless told another. The nft back end drops the chains, and their hooks.
    return table.emptied() if BACKENDS[command].kind == "legacy" else dump.Table(table.name)


def _restore(purpose: str, command: str, tables: dump.Tables) -> Run:
    return Run(purpose, BACKENDS[command].argv("restore", "--wait", "10"), dump.render(tables))
