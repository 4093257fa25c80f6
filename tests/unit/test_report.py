"""The tuning_report role, through the real ansible-playbook."""

import json
import subprocess

import yaml

from plugins.plugin_utils import _verdict

HOSTILE = '<script>alert("x")</script> {{ 6 * 7 }}'


def test_text_from_a_host_stays_text_in_all_three_files(tmp_path):
    step = {
        "name": "seccomp",
        "states": {"seccomp": "disabled"},
        "options": {},
        "changes": [HOSTILE],
        "gives_up": [HOSTILE],
    }
    record = {
        "started": "2026-01-01T00:00:00Z",
        "machine": {"cpu_model": HOSTILE, "kernel": "6.12", "cpus": 2, "distribution": "Debian"},
        "settings": {"pairs": 2, "min_gain_percent": 2, "keep": "paying"},
        "load": {"url": HOSTILE, "client": None, "connections": 1, "runs": 1, "duration": 1, "warmup": 0},
        "planned": ["seccomp", "netfilter"],
        "steps": [_verdict.invalid(step, [], {"msg": HOSTILE})],
    }
    results = {"version": 1, "hosts": {"api": record, "later": None}}
    (tmp_path / "given.json").write_text(json.dumps(results))
    role = {
        "role": "hotpath.linux.tuning_report",
        "tuning_report_results": "{{ lookup('file', 'given.json') | from_json }}",
    }
    (tmp_path / "site.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "roles": [role]}]))
    done = subprocess.run(
        ["ansible-playbook", "site.yml"], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr

    folder = tmp_path / "hotpath-results"
    page = (folder / "report.html").read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert(&quot;x&quot;)&lt;/script&gt; {{ 6 * 7 }}") == 5
    assert "Not measured: netfilter." in page
    assert json.loads((folder / "results.json").read_text()) == results
    assert (
        yaml.safe_load((folder / "decision.yml").read_text())["hotpath_decision"]["measured_on"][0]["cpu_model"]
        == HOSTILE
    )
    assert "later has not been measured" in done.stdout
    assert "The load ran on the server itself" in done.stdout
