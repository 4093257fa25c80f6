"""A sysctl file as people save it."""

from pathlib import Path

import pytest

from plugins.plugin_utils._input import sysctl_conf
from tests.support.refusals import refused

ARTICLE = Path(__file__).parents[4] / "cases/sysctl/article.conf"


def read(folder, *contents):
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
    return sysctl_conf.read([str(folder / str(number)) for number in range(len(contents))])


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "cp1252")])
def test_each_kind_of_line(tmp_path, newline, encoding):
    text = f"# Réseau\n{ARTICLE.read_text()}".replace("\n", newline)
    assert {name.replace("net.ipv4.", ""): one for name, one in read(tmp_path, text.encode(encoding)).items()} == {
        "ip_forward": "0",
        "route.flush": "1",
        "tcp_tw_recycle": "0",
        "-tcp_syn_retries": "many",
        "tcp_congestion_control": "reno",
        "conf.*.log_martians": "1",
        "-conf.lo.log_martians": None,
        "tcp_fin_timeout": "20",
        "tcp_rmem": "4096 87380 16777216",
        "ip_local_port_range": "10240 65000",
        "ip_local_reserved_ports": "9100,8080,8081",
        "tcp_fastopen": "0x403",
    }


def test_a_later_file_wins_and_an_exception_takes_no_value_away(tmp_path):
    sysctls = read(tmp_path, b"-a.b=1\n-a.c=1\na.d=", b"a/b=2\n-a.c")
    assert list(sysctls.items()) == [("-a.c", "1"), ("a.d", ""), ("a.b", "2")]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"a.b 1\na.c=1\n[x]", ["line 1", "line 3"]),
        (b"# a.b=1", ["No sysctl"]),
        ("#\na.b=1".encode("utf-16"), ["UTF-8"]),
    ],
)
def test_what_is_no_sysctl_file_is_refused(tmp_path, content, named):
    with refused(naming=named):
        read(tmp_path, content)
