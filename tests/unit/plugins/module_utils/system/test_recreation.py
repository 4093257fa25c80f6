"""Copying a container, comparing two, and reading what a user says of one."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._core.errors import Refusal
from plugins.module_utils._system.containers.docker import copy_plan, description_parser
from plugins.module_utils._system.containers.docker.client import DockerClient
from plugins.module_utils._system.containers.recreation import layer

VOLUME = {"Type": "volume", "Name": "a" * 64, "Destination": "/data", "RW": True}
PORTS = {"80/tcp": [{"HostIp": "127.0.0.1", "HostPort": "80"}]}
FILE, FOLDER, SOCKET = 0o644, 1 << 31, 1 << 24


def inspected(config=None, host=None, **top):
    return {
        "Id": "c" * 64,
        "Image": "sha256:1",
        "Config": {"Hostname": "c" * 12, "Image": "shop:1", "Env": ["KEY=secret"], "Cmd": ["a", "b"], **(config or {})},
        "HostConfig": {"NetworkMode": "front", "PortBindings": PORTS, "Memory": 5, "Dns": [], **(host or {})},
        "NetworkSettings": {
            "Networks": {"back": {}, "front": {"Aliases": ["shop", "c" * 12], "IPAddress": "10.0.0.2"}}
        },
        "Mounts": [VOLUME],
        **top,
    }


def blueprint(*changes, **top):
    return copy_plan.blueprint_of(inspected(*changes, **top), "server")


@pytest.mark.parametrize(
    ("new", "told"),
    [
        (blueprint(Image="sha256:2"), "the image"),
        (blueprint({"Env": ["KEY="]}), "the environment (KEY)"),
        (blueprint(Mounts=[{**VOLUME, "Name": "b" * 64}]), "the mounts (/data)"),
        (blueprint(Mounts=[{**VOLUME, "RW": False}]), "the mounts (/data)"),
        (blueprint({"Labels": {copy_plan.PROJECT: "shop"}}), "the Compose project (name)"),
        (blueprint({"Labels": {"route": "/"}}), "the labels (route)"),
        (blueprint({"Cmd": ["b", "a"]}), "the limits and settings (Cmd)"),
        (blueprint({}, {"Memory": 0}), "the limits and settings (Memory)"),
        (blueprint({}, {"Tmpfs": {"/scratch": ""}}), "the limits and settings (Tmpfs)"),
        (blueprint({}, {"SecurityOpt": ["apparmor=unconfined"]}), "the limits and settings (SecurityOpt)"),
        (blueprint({}, {"PortBindings": {"80/tcp": [{"HostPort": "80"}]}}), "the network (port 80/tcp)"),
    ],
)
def test_each_difference_is_named_without_its_value(new, told):
    assert copy_plan.differences(blueprint(), new, with_network=True) == [told]


def test_what_docker_or_its_client_fills_in_is_no_difference():
    host = {
        "Dns": None,
        "OomKillDisable": False,
        "SecurityOpt": ["seccomp=unconfined"],
        "RestartPolicy": {"Name": "no"},
    }
    new = blueprint({"Hostname": "d" * 12, "AttachStdout": True}, host, Id="d" * 64, NetworkSettings={"Networks": {}})
    assert copy_plan.differences(blueprint(), new, with_network=False) == []


@pytest.mark.parametrize("host", [{}, {"Binds": ["/data"]}, {"Mounts": [{"Type": "volume", "Target": "/data/"}]}])
def test_a_copy_names_each_anonymous_volume_once(host):
    asked = copy_plan.request_for(blueprint({}, host), "sha256:1")["HostConfig"]
    assert ([(one["Source"], one["Target"]) for one in asked["Mounts"]], asked["Binds"]) == (
        [("a" * 64, "/data")],
        None,
    )


@given(st.lists(st.text(), unique=True), st.lists(st.text()), st.dictionaries(st.text("abc."), st.text()))
def test_a_move_and_its_way_back_give_the_first_container(own_names, our_names, labels):
    old = blueprint({"Labels": labels}, {"ExtraHosts": own_names})
    moved = copy_plan.changed(old, ["seccomp=unconfined"], old.own_network, True, our_names)
    assert (moved.network.mode, moved.network.ports, moved.network.endpoints) == ("host", {}, {})
    assert copy_plan.differences(old, moved, with_network=False) == []
    back = copy_plan.changed(moved, [], moved.own_network, False, [])
    assert (back.network, back.labels, list(back.network.endpoints)) == (old.network, labels, ["front", "back"])


@pytest.mark.parametrize(("has", "asked"), [(None, [""]), ([], []), (["/init"], ["/init"])])
def test_an_entrypoint_that_was_cleared_does_not_return_from_the_image(has, asked):
    assert copy_plan.request_for(blueprint({"Entrypoint": has}), "sha256:1")["Entrypoint"] == asked


def test_a_container_that_was_given_the_name_of_its_host_moves_and_returns_with_it():
    old = blueprint({"Hostname": "server"})
    labels = copy_plan.changed(old, [], old.own_network, True, []).labels
    moved = blueprint({"Hostname": "server", "Labels": labels}, {"NetworkMode": "host"})
    assert copy_plan.differences(old, moved, with_network=False) == []
    back = copy_plan.changed(moved, [], moved.own_network, False, [])
    assert [copy_plan.request_for(one, "sha256:1")["Hostname"] for one in (old, back)] == ["server", "server"]
    assert copy_plan.differences(old, blueprint(), with_network=True) == ["the network (host name)"]
    sharing = blueprint({"Hostname": "server"}, {"UTSMode": "host"})
    assert copy_plan.request_for(sharing, "sha256:1")["Hostname"] == ""


SPELLINGS = [["--env={}"], ["--env", "{}"], ["-e", "{}"], ["-e{}"], ["-e={}"], ["-de", "{}"]]


@given(st.lists(st.tuples(st.text("ABC_", min_size=1), st.text(), st.sampled_from(SPELLINGS))))
def test_no_variable_of_a_description_is_left_for_the_command_line(variables):
    words = [word.format(f"{key}={value}") for key, value, spelling in variables for word in spelling]
    described = {"image": "shop", "options": ["--env-file=/etc/shop", *words, "--env", "TERM", "-dit"]}
    run = description_parser.run_in(json.dumps(described), "web")
    assert run.options == ["--env-file=/etc/shop", "--env=TERM", "-it"]
    assert run.environment == {key: value for key, value, dummy in variables}


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"image": "shop", "options": "--env=KEY=secret"}'])
def test_a_bad_description_is_refused_and_not_repeated(text):
    with pytest.raises(Refusal, match="description of web") as refusal:
        description_parser.run_in(text, "web")
    assert "secret" not in str(refusal.value)


def test_composes_own_profile_and_unmasked_paths_stay_in_the_override():
    project = {"services": {"web": {"security_opt": ["systempaths=unconfined", "seccomp=own.json"]}}}
    text = description_parser.override(project, description_parser.Compose("web", []), ["seccomp={}"], False, [])
    assert '!override ["systempaths=unconfined", "seccomp=own.json"]' in text


class Layer(DockerClient):
    """A Docker with one container, whose writable layer has these files."""

    def __init__(self, modes):
        self.modes = modes

    def container(self, dummy):
        host = {"AutoRemove": False, "RestartPolicy": {"Name": "no"}}
        return inspected({}, host, Name="/web", State={"Running": True, "Status": "running", "ExitCode": 0})

    def exchange(self, _method, _path, _body, query):
        if "path" in query:
            stat = json.dumps({"mode": self.modes[query["path"]]}).encode()
            return {"X-Docker-Container-Path-Stat": base64.b64encode(stat)}, b""
        return {}, json.dumps([{"Path": path, "Kind": 2 if mode is None else 1} for path, mode in self.modes.items()])


@pytest.mark.parametrize(
    ("modes", "told"),
    [
        ({"/run": FOLDER, "/run/nginx.pid": FILE, "/tmp/x": FILE, "/var": FOLDER, "/var/cache": FOLDER}, ""),
        ({"/data": FILE, "/usr/sbin/docker-init": FILE, "/app.sock": SOCKET}, ""),
        ({"/runs": FOLDER, "/runs/1": FILE, "/database": FILE}, "/database, /runs/1"),
        ({"/install.php": None}, "/install.php (deleted, and would return)"),
    ],
)
def test_which_files_of_the_writable_layer_count(modes, told):
    docker = Layer(modes)
    assert layer.files_of(docker, docker.find("web")) == told
