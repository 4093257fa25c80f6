from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._switches.firewall.modules.loaded import Module, parse

OURS, OTHERS = ["nf_tables", "nf_conntrack", "xt_set", "ip6table_nat"], ["ext4", "br_netfilter", "nfs", "nfnetlink_log"]
names = st.sampled_from(OURS + OTHERS)


@given(st.dictionaries(names, st.builds(Module, st.lists(names, max_size=2), st.none() | st.integers(0, 999))))
def test_the_firewalls_modules_are_read_from_the_kernels_list(loaded):
    def line(name, module):
        users = "".join(f"{one}," for one in [*module.holders, *["[permanent]"] * (module.uses is None)])
        return f"{name} 4096 {module.uses or 0} {users or '-'} Live 0x0000000000000000 (E)\n"

    assert parse("".join(line(*one) for one in loaded.items())) == {
        name: loaded[name] for name in OURS if name in loaded
    }
