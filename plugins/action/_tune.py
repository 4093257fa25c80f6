# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The tasks of tune that switch nothing, and that of the role tuning_report."""

from __future__ import annotations

import atexit
import secrets
from pathlib import Path
from typing import Any, cast

from ansible.utils.display import Display

from ..module_utils._core.errors import HotpathError, Refusal
from ..plugin_utils._ansible.action import Action, caught
from ..plugin_utils._ansible.inventory import variables_files
from ..plugin_utils._ansible.replay import Replay
from ..plugin_utils._report.files import summary, texts_of, verdicts, write
from ..plugin_utils._report.terminal import announcements, handover
from ..plugin_utils._sources import source
from ..plugin_utils._tune import scheduler
from ..plugin_utils._tune.log import history
from ..plugin_utils._tune.log import results as results_file
from ..plugin_utils._tune.log.model import Alternated, Crossed, Sampled
from ..plugin_utils._tune.log.store import OF_THIS_RUN, Store, reporting
from ..plugin_utils._tune.planning.asked import Asked
from ..plugin_utils._tune.planning.assessment import assess
from ..plugin_utils._tune.running import custody, lease, runner, session
from ..plugin_utils._tune.running.lease import CanaryTarget


class ActionModule(Action):
    def read(self) -> dict[str, Any]:
        self.warn_of_slips()
        asked = Asked.read(self.host, self.variables)
        session.ASKED.put(asked, self.host)
        is_leased = not self.remote.check_mode and custody.look(self._target, self.variables)
        is_missed = bool(asked.settings.live_seconds) and self._target.may_be_drained()
        return {"calls": source.begin(asked.source.check(), self.host), "is_leased": is_leased, "is_missed": is_missed}

    def open(self) -> dict[str, Any]:
        if not self.remote.check_mode:
            runner.claim(Store.of(self.variables).folder)
        store = session.open_store(self.variables, self._canaries(), self.remote.check_mode)
        warnings = session.own_steps_in_the_baseline(store, self._canaries())
        resumes = store.results is not None
        return {"switched": store.switched, "resumes": resumes, "run": custody.begin_run(), "warnings": warnings}

    def assess(self) -> dict[str, Any]:
        asked, checked = session.ASKED.require(self.host), source.UNDER_WAY.require(self.host)
        assessment = assess(self._target, asked, cast(source.Check, checked))
        session.ASSESSMENTS.put(assessment, self.host)
        return {"calls": source.begin(asked.load.window("install"), self.host) if assessment.missing else []}

    def begin(self) -> dict[str, Any]:
        store = OF_THIS_RUN.require()
        assessments = {name: session.ASSESSMENTS.require(name) for name in self._canaries()}
        if self.remote.check_mode and store.switched:
            return {"lines": ["tune would put back what an interrupted tuning left switched, and then plan the rest."]}
        results, remarks = session.opening(store.results, assessments, session.now(), secrets.token_hex(8))
        if not self.remote.check_mode:
            store.take_over(results)
        missing = dict.fromkeys(package for assessment in assessments.values() for package in assessment.missing)
        installs = [f"To be installed for the load: {package}" for package in missing]
        drained = [name for name in self._canaries() if session.ASKED.require(name).drain_tasks]
        span = "one at a time, for each change" if results.standing.settings.live_seconds else "until the tuning ends"
        remarks += [f"To be drained {span}: {', '.join(drained)}"] if drained else []
        files = history.files_to_write(store.folder, results.standing.settings.keep)
        return {"lines": [*remarks, *announcements.plan(results.standing), *installs], "files": files}

    def require_installed(self) -> dict[str, Any]:
        cast(source.LoadWindow, source.UNDER_WAY.require(self.host)).require_answers()
        return {}

    def keep_leased(self) -> dict[str, Any]:
        custody.keep_leased(self._target, self.host)
        return {}

    def renew(self, canary: str) -> dict[str, Any]:
        """The task is delegated to that canary."""
        lease.renew_waiting(self._target, canary)
        return {}

    def round(self) -> dict[str, Any]:
        standing, events = custody.close_round(self.variables.typed["ansible_play_hosts"])
        turns = {
            name: [f"{name}, {n + 1}" for n in range(scheduler.turns(standing, name))] for name in standing.canaries
        }
        # Ansible can nest only so many includes, so a long tuning takes ever more rounds in each.
        session.ROUNDS.put(rounds := (session.ROUNDS.get() or 0) + 1)
        batch = 1 + rounds // 16
        return {"lines": announcements.findings(events), "turns": turns, "next": batch * any(turns.values())}

    def record(self) -> dict[str, Any]:
        try:
            custody.require_still_held(self._target, self.host)
            event = session.record(self.host)
        except HotpathError as error:
            return session.stopping(str(error))
        if not isinstance(event, Sampled | Alternated | Crossed):
            return {}
        return announcements.progress(OF_THIS_RUN.require().standing, event).as_answer()

    def stop(self) -> dict[str, Any]:
        if not self.variables.typed.get("ansible_failed_result", {}).get("is_logged"):
            session.note_failure(self.host, caught(self.variables.typed))
        return {}

    def report(self, files: list[str]) -> dict[str, Any]:
        """From the file, because another run may have taken the folder over."""
        store = OF_THIS_RUN.require()
        if not (stored := store.load()):
            raise Refusal(f"{store.path} is gone, so no decision and no report were written.")
        servers = self.variables["hotpath_fleet_size"]
        changed = write(store.folder, texts_of(stored.standing, store.folder, servers, history.DECISION in files))
        typed, decision = self.variables.typed, store.folder / history.DECISION
        inventories = list(map(str, typed.get("ansible_inventory_sources", [])))
        fleet = str(next(iter(typed.get("group_names", [])), "all")).replace("ungrouped", "all")
        ending = handover.lines(stored.standing, decision, inventories, variables_files(), fleet)
        lines = [*summary(stored.standing, store.folder), *ending]
        return {"changed": changed, "lines": lines, "stats": verdicts(stored.standing)}

    def report_given(self) -> dict[str, Any]:
        given, prints = self.variables.value("tuning_report_results"), self.variables["tuning_report_summary"]
        standing = results_file.read(given).standing
        folder = Path(self.variables["tuning_report_dir"]).expanduser().resolve()
        texts = texts_of(standing, folder, self.variables["hotpath_fleet_size"])
        changed = write(folder, {"results.json": results_file.as_given(given), **texts}, self.remote.check_mode)
        return {"changed": changed, "lines": summary(standing, folder) if prints else []}

    def end(self) -> dict[str, Any]:
        store = OF_THIS_RUN.require()
        problem = custody.problem(store.standing)
        OF_THIS_RUN.clear()
        runner.give_up_claim()
        try:
            with reporting():
                history.keep(store.folder)
        except HotpathError as error:
            problem = problem or str(error)
        return {"failed": True, "msg": problem} if problem else {}

    @property
    def _target(self) -> CanaryTarget:
        return CanaryTarget(self.remote, Replay([]))

    def _canaries(self) -> list[str]:
        wanted, present = (self.variables.typed[name] for name in ("ansible_play_hosts_all", "ansible_play_hosts"))
        if lost := [name for name in wanted if name not in present]:
            raise Refusal(f"{', '.join(lost)} could not be planned, so no canary is tuned.")
        return list(map(str, present))


@atexit.register
def _name_what_is_switched() -> None:
    """After Ctrl-C no task runs. Ansible loads this file in its main process too, which ends last."""
    runner.give_up_claim()
    store = OF_THIS_RUN.get()
    if store and store.is_written and (store.switched or lease.held()):
        Display().warning(custody.problem(store.standing))
