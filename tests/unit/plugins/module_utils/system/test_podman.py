import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._core.plan import Plan, Request
from plugins.module_utils._core.record import Record
from plugins.module_utils._system.containers.model import Managed
from plugins.module_utils._system.containers.podman import copy_plan, quadlet_plan
from plugins.module_utils._system.containers.podman.command_parser import Command, parse
from plugins.module_utils._system.containers.recipe import Recipe
from plugins.module_utils._system.systemd.units import RELOAD

VOLUME = "a" * 64
UNIT = Managed("web.service", "/etc/containers/systemd/web.container")
TO_HOST = Recipe("web", ["seccomp=unconfined"], True, ["db:127.0.0.1"])


def inspected(*options, mode="bridge", labels=None):
    return {
        "Image": "1",
        "ImageName": "shop:1",
        "Mounts": [
            {"Type": "volume", "Name": VOLUME, "Source": "/v", "Destination": "/data", "RW": True},
            {"Type": "bind", "Source": "/srv/own", "Destination": "/own", "RW": True},
        ],
        "Config": {
            "Hostname": "abc",
            "Env": ["HOSTNAME=abc", "KEY=hunter22", "HIDDEN=*******"],
            "Labels": labels,
            "CreateCommand": ["podman", "run", *options, "shop:1", "serve", "-p", "1"],
        },
        "HostConfig": {"NetworkMode": mode, "AutoRemove": False, "RestartPolicy": {"Name": "always"}},
    }


@given(st.lists(st.tuples(st.sampled_from("eplv"), st.text(min_size=1), st.integers(0, 4))), st.lists(st.text()))
def test_an_option_means_the_same_however_it_is_typed(options, arguments):
    names, words = {"e": "env", "p": "publish", "l": "label", "v": "volume"}, []
    for letter, value, form in options:
        name = names[letter]
        forms = [[f"-{letter}", value], [f"-{letter}={value}"], [f"--{name}", value], [f"--{name}={value}"]]
        words += [*forms, [f"-dt{letter}", value]][form]
    command = parse(["/usr/bin/podman", "--log-level", "info", "container", "run", "--rm", *words, "image", *arguments])
    assert [one for one in command.options if one[0] in names.values()] == [(names[one[0]], one[1]) for one in options]
    assert command.arguments == arguments


@pytest.mark.parametrize(
    "words", [[], ["podman", "kube", "play", "x"], ["podman", "pod", "create", "x"], ["podman", "run"]]
)
def test_only_run_and_create_are_a_record(words):
    assert parse(words) is None


def test_a_copy_moves_and_returns_with_its_mounts_and_shows_no_variable():
    own = [
        "-d",
        "--name=web",
        "-p8080:8080",
        "--net",
        "shop",
        "-e",
        "KEY=hunter22",
        "-v",
        "./own:/own/:z",
        "-v",
        "/data",
    ]
    old = copy_plan.blueprint_of(inspected(*own))
    moved = copy_plan.changed(old, old.command, TO_HOST, old.own_network)
    words, variables = copy_plan.arguments_for(moved, moved.command, "shop:1")
    assert (variables, "hunter22" in " ".join(words), words[-4:]) == (
        "KEY=hunter22\n",
        False,
        ["shop:1", "serve", "-p", "1"],
    )
    expected = {"--volume=/srv/own:/own/:z", f"--volume={VOLUME}:/data", "--network=host", "--add-host=db:127.0.0.1"}
    assert expected | {"--restart=always", "--security-opt=seccomp=unconfined"} <= set(words)
    assert not any(word.startswith(("--publish", "--name", "--detach")) for word in words)

    there = copy_plan.blueprint_of(inspected(*words[:-5], mode="host", labels=moved.labels))
    back = copy_plan.changed(there, there.command, Recipe("web", [], False), there.own_network)
    kept = [
        ("volume", "/srv/own:/own/:z"),
        ("volume", f"{VOLUME}:/data"),
        ("publish", "8080:8080"),
        ("network", "shop"),
    ]
    again = parse(["podman", "create", *copy_plan.arguments_for(back, back.command, "shop:1")[0]])
    assert again == Command(
        [*kept, ("restart", "always"), ("env-file", "/dev/stdin"), ("pull", "never")], ["serve", "-p", "1"]
    )


@pytest.mark.parametrize(
    ("unit", "recipe", "version", "source", "cause"),
    [
        (UNIT, TO_HOST, (4, 9), "", "5.0"),
        (UNIT._replace(source="/x/web@.container"), TO_HOST, (5, 4), "", "template"),
        (UNIT, TO_HOST, (5, 4), "[Container]\r\nPodmanArgs=--memory=1g \\\r\n  -p 1:1\r\n", "-p"),
        (UNIT, Recipe("web"), (5, 4), "", "remove its unconfined"),
    ],
)
def test_a_unit_that_no_drop_in_can_change_is_refused(unit, recipe, version, source, cause):
    with pytest.raises(Refusal, match=cause):
        quadlet_plan.text_for(unit, recipe, version, source)


@pytest.mark.parametrize(("version", "has_aliases"), [((5, 0), False), ((5, 2), True)])
def test_a_drop_in_has_only_keys_that_the_version_knows(version, has_aliases):
    source = "# PodmanArgs=-p 1:1\nPodmanArgs=--pids-limit=5 --ipc=host\n"
    assert ("NetworkAlias=" in quadlet_plan.text_for(UNIT, TO_HOST, version, source)) == has_aliases


def test_a_run_that_was_killed_before_the_reload_is_finished_by_the_next():
    first, second, path = Plan(), Plan(), quadlet_plan.path_of(UNIT, "seccomp")
    quadlet_plan.put(first, Record(), {}, path, "text")
    quadlet_plan.put(second, Record().expecting(Request("disabled"), first, []), {path: "text"}, path, "text")
    assert (first.operations[-1], second.operations) == (RELOAD, [RELOAD])
