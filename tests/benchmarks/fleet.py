"""How inspect scales: against `ansible -m ping` on 20 containers, and over thousands of answers on the controller."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.lab import hosts
from tests.support.real_host import ansible, close_connections, play, succeeds

HOSTS, ROUNDS = 20, 4
REPORT = Path(__file__).parents[2] / "playbooks/tasks/inspect_report.yml"


def seconds(run):
    began = time.monotonic()
    succeeds(run())
    return time.monotonic() - began


def against_ping(names, title, prepare):
    listed = ",".join(names)
    sides = {
        "inspect": lambda: play(names, "inspect", hotpath_services="api"),
        "ping": lambda: ansible("ansible", "-i", listed, listed, "-m", "ansible.builtin.ping"),
    }
    times = {side: [] for side in sides}
    for turn in range(ROUNDS):
        for side in sorted(sides, reverse=bool(turn % 2)):
            prepare()
            times[side].append(seconds(sides[side]))
    ratios = [ours / theirs for ours, theirs in zip(times["inspect"], times["ping"], strict=True)]
    print(
        f"{title}: inspect {statistics.median(times['inspect']):.1f} s, "
        f"ping {statistics.median(times['ping']):.1f} s, "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def summarise(answer, count, folder):
    """The playbook's own report tasks, over copies of one real host's answer."""
    inventory = {"all": {"hosts": {f"h{number}": None for number in range(count)}}}
    (folder / "hosts.json").write_text(json.dumps(inventory))
    tasks = [
        {"ansible.builtin.set_fact": {"__inspect_answer": "{{ answer }}"}, "run_once": True},
        {"ansible.builtin.import_tasks": str(REPORT)},
    ]
    (folder / "report.yml").write_text(json.dumps([{"hosts": "h*", "gather_facts": False, "tasks": tasks}]))
    variables = json.dumps({"answer": {"found": json.dumps({"risks": {}, "has_decision": False, **answer})}})
    argv = ("ansible-playbook", "-i", str(folder / "hosts.json"), str(folder / "report.yml"), "-e", variables)
    saved = ("-e", f"hotpath_inspect_file={folder}/fleet.json")
    table, both = seconds(lambda: ansible(*argv)), seconds(lambda: ansible(*argv, *saved))
    assert len(json.loads((folder / "fleet.json").read_text())["hosts"]) == count
    print(f"{count:,} hosts: {table:.1f} s for the table, {both:.1f} s with the JSON")


def main():
    names = hosts.fleet_names(HOSTS)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with hosts.cleaned_up():
            hosts.up("fleet", HOSTS)
            succeeds(play(names, "inspect", hotpath_services="api", hotpath_inspect_file=f"{folder}/real.json"))
            answers = json.loads((folder / "real.json").read_text())["hosts"]
            assert not any(answer["error"] for answer in answers.values())
            against_ping(names, f"{HOSTS} hosts, new connections", close_connections)
            against_ping(names, f"{HOSTS} hosts, open connections", lambda: None)
        for count in (1_000, 5_000, 10_000):
            summarise(answers[names[0]], count, folder)


if __name__ == "__main__":
    main()
