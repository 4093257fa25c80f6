"""A login in a health URL becomes an Authorization header."""

import pytest

from plugins.module_utils._core.errors import Refusal
from plugins.plugin_utils._change.policy import Policy
from plugins.plugin_utils._input import requests
from plugins.plugin_utils._input.variables import Variables


def read(name, url, **more):
    variables = Variables({name: url, **more})
    return (
        Policy.read(variables)
        if name.startswith("hotpath")
        else requests.parameters("netfilter", "nftables", variables)
    )


@pytest.mark.parametrize("name", ["hotpath_health_url", "netfilter_health_url", "netfilter_external_health_url"])
@pytest.mark.parametrize(("scheme", "checks"), [("http", True), ("https", False)])
def test_a_login_goes_to_no_unverified_server_until_that_is_accepted(name, scheme, checks):
    url, given = f"{scheme}://me:hidden@api/", {"hotpath_health_validate_certs": checks}
    with pytest.raises(Refusal, match="unverified_server") as refusal:
        read(name, url, **given)
    assert "hidden" not in str(refusal.value)
    assert read(name, url, **given, hotpath_accept="unverified_server")
    assert read(name, url.replace("api", "127.0.0.1"), **given)
    assert read(name, url.replace("me:hidden@", ""), **given)
    assert read(name, "https://me:hidden@api/")
