"""Every public variable. A role's own are the options of its module, behind its name."""

from __future__ import annotations

from typing import Literal, get_args

from ...module_utils._core.option import NAMES, Option
from ...module_utils._core.switch import TIMER_OPTIONS
from ...module_utils._measure.load import options as load
from ...module_utils._switches.register import SWITCHES

# The figure that decides.
Objective = Literal["throughput", "cpu", "latency"]
Keep = Literal["paying", "all", "none"]
MAX_PAIRS = 200
MAX_ALTERNATE_SECONDS = 3600
MAX_LIVE_SECONDS = 12 * 3600
MAX_WATCH_SECONDS = 600

SHARED = {
    "hotpath_accept": NAMES,
    "hotpath_allow_install": load.OPTIONS["install"],
    "hotpath_allow_reboot": Option("bool", False),
    "hotpath_allow_restart": Option("bool", False),
    "hotpath_alternate_seconds": Option("int", 60, most=MAX_ALTERNATE_SECONDS),
    "hotpath_compare_answers": Option("bool", True),
    "hotpath_decision": Option("dict"),
    "hotpath_drain_tasks": Option("str"),
    "hotpath_end_mark": Option("str"),
    "hotpath_errors_metric": Option("str"),
    "hotpath_fail_on_drift": Option("bool", False),
    "hotpath_fleet_size": Option("int", 100, least=1),
    "hotpath_hosts": Option("raw"),
    "hotpath_inspect_file": Option("str"),
    "hotpath_keep": Option("str", "paying", choices=get_args(Keep)),
    "hotpath_latency_metric": Option("str"),
    "hotpath_live_seconds": Option("int", 1800, least=20, most=MAX_LIVE_SECONDS),
    "hotpath_max_failed_percent": Option("float", 0, most=100),
    "hotpath_metrics_url": Option("str"),
    "hotpath_metrics_validate_certs": Option("bool", True),
    "hotpath_min_gain_percent": Option("float", 2),
    "hotpath_objective": Option("str", "throughput", choices=get_args(Objective)),
    "hotpath_pairs": Option("int", 10, least=2, most=MAX_PAIRS),
    "hotpath_price_each": NAMES,
    "hotpath_profile": Option("bool", True),
    "hotpath_prometheus_headers": Option("dict"),
    "hotpath_prometheus_url": Option("str"),
    "hotpath_reboot_timeout": Option("int", 900),
    "hotpath_reconnect_timeout": Option("int", 60),
    "hotpath_recreate_tasks": Option("str"),
    "hotpath_requests_metric": Option("str"),
    "hotpath_results_dir": Option("str", "hotpath-results"),
    "hotpath_resume": Option("bool", True),
    "hotpath_serial": Option("raw"),
    "hotpath_services": NAMES,
    "hotpath_skip": NAMES,
    "hotpath_steps": Option("raw"),
    "hotpath_tasks_seconds": Option("int", 0),
    "hotpath_textfile_dir": Option("str"),
    "hotpath_traffic": Option("str", "synthetic", choices=("synthetic", "live")),
    "hotpath_undrain_tasks": Option("str"),
    "hotpath_warmup_seconds": Option("int", 30, most=3600),
    "hotpath_watch_seconds": Option("int", 0, most=MAX_WATCH_SECONDS),
    **{option.shared: option._replace(shared="") for option in TIMER_OPTIONS.values() if option.shared},
}
ROLES = {
    **{name: switch.public_options for name, switch in SWITCHES.items()},
    "benchmark": {
        **load.OF_THE_ROLE,
        "clients": NAMES,
        "profile": Option("bool", False),
        "start_delay": Option("float", 4),
    },
    "tuning_report": {
        "results": Option("dict", required=True),
        "dir": Option("str", shared="hotpath_results_dir"),
        "summary": Option("bool", True),
    },
}
VARIABLES = SHARED | {f"{role}_{name}": option for role, options in ROLES.items() for name, option in options.items()}
