"""The manual's page on live traffic, as it stands."""

import pytest
import yaml

from tests.lab import live


@pytest.mark.manual("live.md")
def test_the_firewall_is_measured_and_ends_translated_on_every_server(servers, reader):
    # The gain is about 4%, which a busy machine needs over five minutes to show. A clear verdict ends the step sooner.
    reader.has_servers(*live.SERVERS, hotpath_live_seconds=600)
    reader.follow("live.md", inside=live.CONTROLLER)
    assert yaml.safe_load((reader.folder / "hotpath-results/decision.yml").read_text())["netfilter_state"] == "nftables"
    assert [("hotpath" in one.sh("nft list tables"), one.iptables_rules()) for one in servers] == [(True, [])] * 4
