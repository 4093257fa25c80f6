"""A tuning with a dozen parts, in the words of the real planners."""

import random

from plugins.module_utils._switches.mitigations.table import BY_NAME
from tests.support.tunings import Tuning, sampling
from tests.unit.model_host import Effect, ModelHost

MITIGATIONS = {"spectre_v2": 1.18, "meltdown": 1.07, "mds": 1.06, "spectre_v1": 1, "tsa": 1, "srbds": 1, "l1tf": 1}
FEATURES = {"locality": 1.12, "busy_poll": 1.05, "no_qdisc": 1, "no_gro": 0.97, "reno": 1}
STEPS = {"syscall_audit": 1.05, "netfilter": 1.09}
FIREWALL = Effect(changes=("stop ufw", "empty the filter table of iptables-nft"), gives_up=("Every port is open.",))


def loss(name):
    one = BY_NAME[name]
    return f"Code that runs on this host may {one.allows} ({name}: {', '.join(one.cves)})."


def dozen_parts(worth=None):
    host = ModelHost(
        cpu_mitigations=Effect(reboot=True, parts=tuple(MITIGATIONS), losses={one: loss(one) for one in MITIGATIONS}),
        network_path=Effect(parts=tuple(FEATURES)),
        syscall_audit=Effect(restart=("api",)),
        netfilter=FIREWALL,
    )
    dice, gains = random.Random(1), MITIGATIONS | FEATURES | STEPS | (worth or {})

    def rate(dummy, settings):
        value = 1000 * dice.lognormvariate(0, 0.01)
        for name in sorted({*settings, *(part for dummy, parts in settings.values() for part in parts)}):
            value *= gains.get(name, 1)
        return value

    priced = {"hotpath_price_each": "network_path,cpu_mitigations", "netfilter_state": "disabled"}
    return Tuning(api=sampling("network_path,cpu_mitigations,syscall_audit,netfilter", host, **priced)).run(rate)
