"""What the controller sends to a private module reaches the function that does the job, each value in its place."""

import contextlib
import json
from importlib import import_module
from types import SimpleNamespace

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from plugins.module_utils._core import lease, lock
from plugins.module_utils._core.host import Host, Moment
from plugins.module_utils._switches import survey
from plugins.module_utils._system.containers.recreation import calls
from plugins.module_utils._timer import leasing
from plugins.plugin_utils._ansible.remote import Remote
from plugins.plugin_utils._ansible.replay import Replay
from plugins.plugin_utils._tune.running.lease import CanaryTarget


class EmptyHost(Host):
    def read(self, path):
        return None

    def exists(self, path):
        return False

    def names_in(self, directory):
        return []

    def now(self):
        return Moment("boot", 0)


@pytest.fixture
def target(monkeypatch):
    def call(remote, name, given):
        module, answers = import_module(f"plugins.modules.{name}"), []

        def started(argument_spec, supports_check_mode=False):
            checked = ArgumentSpecValidator(argument_spec).validate(json.loads(json.dumps(given)))
            assert checked.error_messages == []
            return SimpleNamespace(params=checked.validated_parameters, check_mode=False)

        monkeypatch.setattr(module, "AnsibleModule", started)
        monkeypatch.setattr(module, "respond", lambda one, work: answers.append(work(EmptyHost(one))))
        module.main()
        return answers.pop()

    monkeypatch.setattr(Remote, "module", call)
    monkeypatch.setattr(lock, "exclusive", contextlib.nullcontext)
    return CanaryTarget(Remote(SimpleNamespace(_task=SimpleNamespace(check_mode=False)), {}), Replay([]))


@pytest.mark.parametrize("with_drift", [True, False])
def test_a_survey(target, monkeypatch, with_drift):
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    found = target.survey({"seccomp": {"state": "disabled"}}, with_drift)
    assert (list(found.refusals), found.boot_id) == (["seccomp"], "boot")


def test_the_journals(target):
    assert target.journalled(["seccomp", "netfilter"]) == {}


def test_a_restart(target, monkeypatch):
    monkeypatch.setattr(
        survey, "objections_to", lambda host, services, accept: dict(zip(services, accept, strict=True))
    )
    assert target.objections_to(["api"], ["risk"]) == {"api": "risk"}


def test_containers(target, monkeypatch):
    monkeypatch.setattr(calls, "keep", lambda host, containers: {"kept": containers, "warnings": []})
    monkeypatch.setattr(calls, "finish", lambda host, job, containers: {job: containers, "warnings": []})
    assert target.guard_containers("keep", {"job": {"may_move": True}}) == {"kept": {"job": {"may_move": True}}}
    assert target.guard_containers("verify", {"web": None}) == {"verify": {"web": None}}


def test_a_lease(target, monkeypatch):
    asked = []
    monkeypatch.setattr(leasing, "take", lambda host, *terms: asked.extend(terms[:3]) or terms[0])
    monkeypatch.setattr(leasing, "release", lambda host, run: asked.append(run))
    terms = {"tuning": "t", "holder": "me", "process": {}, "replaces": "gone", "seconds": 300}
    assert target.take_lease("run", terms) == {"spared": [], "drained": False}
    target.release_lease("run")
    assert asked == [lease.Lease("run", "t", "me", {}), 300, "gone", "run"]
