"""A copy of the repository outside the checkout, run by an ansible-core that has nothing beside it."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.hosts import SSH_CONFIG
from tests.support import distribution, interpreters

USER = """
    id deploy || useradd --create-home --password '*' deploy
    install -D -o deploy /root/.ssh/authorized_keys ~deploy/.ssh/authorized_keys
    echo 'deploy ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/deploy
"""
# ansible-core 2.16.20 says this of the task with which it checks any role's variables.
OWN_DEPRECATION = re.compile(r"\[DEPRECATION WARNING\]: Using a mapping for `action`.*?ansible\.cfg", re.DOTALL)
WORKER = "[Service]\nExecStart=/usr/bin/sleep infinity\nSystemCallFilter=@system-service\n"


class Repository:
    def __init__(self, folder, tools):
        self.folder, self.tools = folder, tools

    def run(self, tool, *arguments):
        done = distribution.run(self.tools / tool, *arguments, cwd=self.folder, PATH=f"{self.tools}:/usr/sbin:/usr/bin")
        ours = OWN_DEPRECATION.sub("", done.stdout) if "core2.16" in str(self.tools) else done.stdout
        assert "deprecat" not in ours.lower(), done.stdout
        return done

    def play(self, *arguments):
        done = self.run("ansible-playbook", "--limit=api1", *arguments)
        assert done.returncode == 0, done.stdout[-5000:]
        return done.stdout

    def refusal(self, *arguments):
        """What was printed from the first error on."""
        done = self.run("ansible-playbook", "--limit=api1", *arguments)
        assert done.returncode != 0, done.stdout[-5000:]
        return done.stdout[min(done.stdout.index(mark) for mark in ("ERROR", "fatal:") if mark in done.stdout) :]


def copy_python(version, host):
    """Brings this machine's Python of that version to the host, and returns its path there."""
    python = interpreters.python(version)
    prefix = python.parents[1]
    libraries = [path.relative_to(prefix) for path in prefix.glob("lib/*.so*")]
    unused = [f"--exclude={name}" for name in ("test", "site-packages", "config-3*")]
    pack = ["tar", "-c", "-C", prefix, *unused, f"bin/{python.name}", f"lib/python{version}", *libraries]
    unpack = (
        "mkdir -p /opt/python; tar -x -C /opt/python; find /opt/python/lib -name 'libpython3.*' -exec cp {} /lib ';'"
    )
    subprocess.run(["ssh", "-F", SSH_CONFIG, host.name, unpack], input=subprocess.check_output(pack), check=True)
    return f"/opt/python/bin/{python.name}"


@pytest.fixture(scope="session")
def hosts(api, client, short_blocklist):
    for host in (api, client):
        host.sh(USER)
    api.write("/etc/systemd/system/worker.service", WORKER)
    api.sh("systemctl daemon-reload; systemctl start worker")
    return api, client


@pytest.fixture(scope="session")
def install(hosts):
    """Makes a copy of the repository for an ansible-core, with the collection from a source."""

    def copy(age, source, scratch):
        folder = shutil.copytree(Path(__file__).parent / "repository", scratch / "repository")
        requirements = folder / "requirements.yml"
        requirements.write_text(requirements.read_text().replace("SOURCE", source))
        repository = Repository(folder, interpreters.core(age))
        done = repository.run("ansible-galaxy", "collection", "install", "--requirements-file", requirements)
        assert done.returncode == 0, done.stdout
        assert f"[core {interpreters.CORES[age][0]}." in repository.run("ansible", "--version").stdout
        return repository

    return copy


@pytest.fixture(scope="session", params=["oldest", "newest"])
def installation(request, hosts, install, tmp_path_factory):
    """The oldest core takes the archive and meets the hosts' oldest Python. The newest takes the git URL."""
    oldest, scratch = request.param == "oldest", tmp_path_factory.mktemp(request.param)
    for host in hosts:
        python = copy_python(interpreters.OLDEST_HOST_PYTHON, host) if oldest else "/usr/bin/python3"
        host.sh(f"ln -sf {python} /usr/local/bin/deploy-python")
    source = distribution.archive(scratch) if oldest else distribution.git_url(scratch)
    repository = install(request.param, source, scratch)

    facts = repository.run("ansible", "api1", "-m", "setup", "-a", "gather_subset=!all,!min,platform,user").stdout
    assert '"ansible_user_id": "deploy"' in facts, facts
    assert (f'"ansible_python_version": "{interpreters.OLDEST_HOST_PYTHON}.' in facts) == oldest
    return repository


@pytest.fixture
def repository(installation, api, client):
    """Afterwards, both hosts must come back to what they were."""
    before = api.snapshot(), client.snapshot()
    yield installation
    api.put_back()
    assert (api.snapshot(), client.snapshot()) == before
    assert api.seccomp_modes() == api.seccomp_modes("worker") == {"2"}
