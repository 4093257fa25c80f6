"""Which files of saved rules the next boot loads."""

from types import SimpleNamespace

import pytest

from plugins.module_utils._switches.firewall.boot import loaders
from tests.unit.plugins.module_utils.switches.firewall.model import RULES, SAVED, Model, refused


def saved_with(*plugins):
    """On a host whose netfilter-persistent is enabled, and has both files."""

    def show(argv):
        enabled = "LoadState=loaded\nUnitFileState=enabled"
        names = argv[argv.index("--") + 1 :]
        return "\n\n".join(
            f"Id={one}\n{enabled if one == loaders.PERSISTENT else 'LoadState=not-found'}" for one in names
        )

    files = dict.fromkeys(SAVED.values(), RULES)
    host = SimpleNamespace(run=show, read=files.get, names_in=lambda _: list(plugins), link_target=lambda _: None)
    return loaders.observe(host).saved


@pytest.mark.parametrize(
    ("plugins", "families"),
    [(["15-ip4tables", "25-ip6tables"], ["ip", "ip6"]), (["25-ip6tables"], ["ip6"]), (["10-ipset"], []), ([], [])],
)
def test_a_file_counts_only_with_the_plugin_that_loads_it(plugins, families):
    assert sorted(saved_with(*plugins)) == [SAVED[one] for one in families]


def test_the_translation_stays_once_iptables_persistent_has_been_removed():
    host = Model().switch("nftables")
    host.saved = saved_with()
    with refused("unguarded_boot", "/etc/iptables/rules.v4"):
        host.converge("original")
    assert (bool(host.script), host.enabled) == (True, True)
