"""What the tests ask of a lab host. Evidence comes from the host's own tools, never from the collection."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import testinfra

from tests.lab import hosts as lab
from tests.lab.debian import SHELF
from tests.lab.hosts import SSH_CONFIG
from tests.lab.network import namespace
from tests.lab.system import STATE

INVENTORY = Path(__file__).parents[1] / "lab/inventory.yml"
FINGERPRINT = (
    "find /etc -printf '%p %y %m %u:%g %l\\n' | sort; find /etc -type f -print0 | sort -z | xargs -0 sha256sum"
)
IPTABLES = (
    "for tool in iptables-save ip6tables-save; do $tool -t filter; done | grep -v '^#' | sed 's/ \\[[0-9:]*\\]$//'"
)
SNAPSHOT = f"{FINGERPRINT}; {IPTABLES}; nft list tables | grep hotpath || true; ls -A /var/lib/hotpath* 2>&1 || true"
# In seconds. A run that hangs fails its test.
LONGEST_RUN = 7200
# For counting remote calls, and for calls that are not under test.
ONE_EXEC_A_CALL = ("-e", "ansible_pipelining=true ansible_python_interpreter=/usr/bin/python3")
# By switch, what lets it go back at once, whatever a test has done to the host.
UNCONDITIONALLY = {
    "netfilter": {"accept": ["lost_rule_edits", "unguarded_boot"], "confirm_timeout": 0},
    "network_path": {"confirm_timeout": 0},
    "container_forwarding": {"confirm_timeout": 0},
}
VULNERABILITIES = "cd /sys/devices/system/cpu/vulnerabilities && grep . *"


def ansible(*argv, cwd=None, origin=None):
    """`origin` names the lab host from whose network the controller works. Otherwise it reaches only SSH."""
    command = [argv[0], "-i", str(INVENTORY), *argv[1:]]
    if origin:
        command[:0] = ["nsenter", f"--net=/run/netns/{namespace(origin)}"]
    # As a user would run it: without the configuration and colours that Molecule sets.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    environment |= {"ANSIBLE_COLLECTIONS_PATH": os.environ["ANSIBLE_COLLECTIONS_PATH"], "ANSIBLE_NOCOLOR": "1"}
    # Into a file, since a worker that hangs would keep a pipe open.
    with tempfile.TemporaryFile("w+") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=cwd, env=environment, timeout=LONGEST_RUN, **streams, check=False)
        output.seek(0)
        done.stdout = output.read()
    return done


def close_connections():
    """Ansible's and the tests' own. A firewall that has come back may drop their packets."""
    for socket in filter(Path.is_socket, STATE.glob("*")):
        subprocess.run(["ssh", "-S", socket, "-O", "exit", "any"], capture_output=True, check=False)


def start_anew(kind="container"):
    """For tests that install a package, since none leaves a host as it found it."""
    close_connections()
    lab.down()
    lab.up(kind)


def play(hosts, playbook, *flags, cwd=None, origin=None, **variables):
    variables = json.dumps({"hotpath_hosts": ",".join(map(str, hosts)), **variables})
    argv = ["ansible-playbook", *_listed(hosts), f"hotpath.linux.{playbook}", "-e", variables, *flags]
    return ansible(*argv, cwd=cwd, origin=origin)


def succeeds(done):
    assert done.returncode == 0, done.stdout[-5000:]
    assert "DEPRECATION" not in done.stdout
    return done.stdout


def fails(done):
    """What was printed, as one line."""
    assert done.returncode != 0, done.stdout[-5000:]
    return words(done.stdout)


def words(printed):
    """Without the line breaks of Ansible's warnings and of our summaries."""
    return " ".join(printed.replace('",\n', " ").replace('"', " ").split())


def outcomes(done):
    """The rows of a roll-out's closing summary."""
    assert "Print the summary" in done.stdout, done.stdout[-5000:]
    print(done.stdout.rpartition("Print the summary")[2])
    return dict(re.findall(r'^ +"([a-z ]+?)  +\d+  +(.+?)",?$', done.stdout, re.MULTILINE))


def failed_hosts(done):
    """Those that Ansible's recap counts as failed or unreachable."""
    recap = re.findall(r"^(\S+) +: ok=.* unreachable=(\d+) +failed=(\d+)", done.stdout, re.MULTILINE)
    assert recap, done.stdout[-5000:]
    failed = [host for host, *counts in recap if counts != ["0", "0"]]
    assert bool(done.returncode) == bool(failed), done.stdout[-5000:]
    return failed


def tables(printed):
    """inspect's, by their hosts, each as one line. All but a command to copy must fit a terminal."""
    lines = re.findall(r'^ {8}".*', printed.partition("Print the table")[2], re.MULTILINE)
    assert max(len(line) for line in lines if "  ansible-playbook " not in line) <= 120
    *blocks, rest = "\n".join(json.loads(line.rstrip(",")) for line in lines).split("\n\n")
    assert "Next: " in rest
    return dict(" ".join(block.split()).split(": ", 1) for block in blocks)


def _listed(hosts):
    """The fleet's hosts are not in the inventory file."""
    return "-i", "".join(f"{host}," for host in hosts)


class RealHost:
    def __init__(self, name):
        self.name = name
        # Under emulation a new connection takes seconds.
        shared = f"-o ControlPath={STATE}/tests-{name}"
        self.infra = testinfra.get_host(f"ssh://{name}", ssh_config=str(SSH_CONFIG), ssh_extra_args=shared, timeout=30)

    def __str__(self):
        return self.name

    def sh(self, script):
        return self.infra.check_output("sh -ec %s", script)

    def write(self, path, text):
        self.infra.check_output("mkdir -p $(dirname %s) && printf %%s %s > %s", path, text, path)

    def copy(self, source, target, *names):
        """Those files of a folder of this machine, or all of them."""
        archive = subprocess.check_output(["tar", "-c", "--exclude=__pycache__", "-C", source, *(names or ["."])])
        unpack = f"mkdir -p {target}; tar -x -C {target} --no-same-owner --no-overwrite-dir"
        subprocess.run(["ssh", "-F", SSH_CONFIG, self.name, unpack], input=archive, check=True)

    def install(self, package):
        self.sh(f"DEBIAN_FRONTEND=noninteractive dpkg --install {SHELF}/{package}/*.deb")

    def exists(self, path):
        return self.infra.file(path).exists

    def module(self, name, *flags, **options):
        """A module's result, with `failed`, all that Ansible `printed`, and what it `warned` of first."""
        arguments = json.dumps(options) if options else ""
        done = ansible("ansible", *_listed([self]), self.name, "-m", f"hotpath.linux.{name}", "-a", arguments, *flags)
        assert " => {" in done.stdout, done.stdout
        start = done.stdout.index(" => {")
        result, dummy = json.JSONDecoder().raw_decode(done.stdout, start + 4)
        return {**result, "failed": done.returncode != 0, "printed": done.stdout, "warned": words(done.stdout[:start])}

    def switch(self, name, *flags, **options):
        result = self.module(name, *flags, **options)
        assert not result["failed"], result["printed"]
        return result

    def refusal(self, name, **options):
        """The message of a call that must fail and leave the host as it was."""
        return self._without_trace(name, options)["msg"]

    def reversal(self, name, **options):
        """The same for a change under the timer, which must first have been made."""
        result = self._without_trace(name, options)
        assert result["reverted"], result["printed"]
        return result["msg"]

    def _without_trace(self, name, options):
        before = self.snapshot()
        result = self.module(name, **options)
        assert result["failed"], result
        assert self.snapshot() == before
        assert "Traceback" not in result["printed"]
        return result

    def put_back(self):
        """Tidies up after a test, in a fraction of the time that the playbook restore takes."""
        for journal in self.sh("ls /var/lib/hotpath/*.json 2>/dev/null || true").split():
            name = Path(journal).stem
            options = {"state": "original", **UNCONDITIONALLY.get(name, {})}
            if services := self.switch(name, *ONE_EXEC_A_CALL, **options)["pending"]["restart"]:
                self.sh(f"systemctl reset-failed; systemctl restart {' '.join(services)}")
                self.switch(name, *ONE_EXEC_A_CALL, **options)

    def fact(self, subject, **options):
        return self.switch("overhead_facts", gather_subset=subject, **options)["ansible_facts"][f"hotpath_{subject}"]

    def play(self, playbook, *flags, cwd=None, **variables):
        return play([self], playbook, *flags, cwd=cwd, **variables)

    def wait_for_ssh(self):
        done = ansible("ansible", *_listed([self]), self.name, "-m", "ansible.builtin.wait_for_connection")
        assert done.returncode == 0, done.stdout

    def reboot(self):
        booted = "test_command='systemctl is-system-running --wait'"
        done = ansible("ansible", *_listed([self]), self.name, "-m", "ansible.builtin.reboot", "-a", booted)
        assert done.returncode == 0, done.stdout

    def snapshot(self):
        return self.sh(SNAPSHOT).splitlines()

    def as_found(self, name, read):
        """(Now, when first asked). Each scenario asks before it changes anything."""
        now, store = read(), STATE / f"as-found-{name}.json"
        if not store.exists():
            store.write_text(json.dumps(now))
        return now, json.loads(store.read_text())

    def seccomp_modes(self, service="api"):
        script = f"for pid in $(cat /sys/fs/cgroup$(systemctl show --value -p ControlGroup {service})/cgroup.procs); do"
        return set(self.sh(script + " sed -n 's/^Seccomp:\\t//p' /proc/$pid/status; done").split())

    def iptables_rules(self):
        return [line for line in self.sh(IPTABLES).splitlines() if line.startswith("-A")]

    def vulnerabilities(self):
        return dict(line.split(":", 1) for line in self.sh(VULNERABILITIES).splitlines())

    def reaches(self, *visits, prefix="", seconds=1):
        """Those of the visits (curl's arguments) that get an answer, all tried at once."""
        curl = f"{prefix} curl -gsf -o /dev/null --connect-timeout {seconds}"
        script = "".join(f"({curl} {visit} && echo '{visit}') & " for visit in visits)
        return set(self.sh(script + "wait").splitlines())

    def audits_the_api(self):
        """Whether a rule on accept4 records the running API's next connection."""
        key = self.sh("cat /proc/sys/kernel/random/uuid")
        rule = f"always,exit -F arch=b64 -S accept4 -F exe=/usr/sbin/nginx -k {key}"
        # A restart returns before the API listens.
        visit = "curl -sf --retry 30 --retry-connrefused --retry-delay 1 http://127.0.0.1:8080/"
        self.sh(f"auditctl -a {rule}; {visit}; auditctl -d {rule}; auditctl -m end-{key}")
        # Records arrive in order, so once the marker is there, a missing one will not come.
        self.sh(f"timeout 60 sh -c 'until grep -q end-{key} /var/log/audit/audit.log; do sleep 1; done'")
        return self.infra.run(f"grep 'type=SYSCALL.*comm=\"nginx\".*{key}' /var/log/audit/audit.log").rc == 0
