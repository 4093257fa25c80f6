"""A real scanner, before and after each change, agrees with the report."""

import pytest

from tests.support import disguise, managers, real_host, stacks
from tests.support.fixtures import SHORTEN_BLOCKLIST
from tests.support.scanner import HARDENED, MITIGATION_RULES, Scanner, agreed, switch_and_foretell

ONE_FIREWALL = "firewall_single_service_active"


@pytest.fixture(autouse=True)
def fresh_hosts():
    real_host.start_anew("scanned")


@pytest.mark.parametrize(
    ("manager", "state", "shown"),
    [
        ("ufw", "disabled", {("service_ufw_enabled", "wrongly passes"), (ONE_FIREWALL, "wrongly passes")}),
        ("nftables", "disabled", {("service_nftables_enabled", "fails"), (ONE_FIREWALL, "fails")}),
        # Its own check asks rpm, so this shows only that no other begins to fail.
        ("firewalld", "disabled", set()),
        (None, "disabled", {(ONE_FIREWALL, "fails")}),
        (None, "nftables", {(ONE_FIREWALL, "fails")}),
        (None, "iptables_nft", set()),
    ],
    ids=["ufw", "nftables.service", "firewalld", "disabled", "nftables", "iptables_nft"],
)
def test_the_firewall(api, manager, state, shown):
    api.sh(managers.BARE if manager else SHORTEN_BLOCKLIST)
    if manager:
        managers.SET_UPS[manager](api)
    scanner = Scanner(api, "tables|ufw|firewall", "debian12", "ubuntu2404")
    stacks.reboot(api)
    before = scanner.scan()
    told = switch_and_foretell(api, "netfilter", state=state, accept=managers.RISKS)
    stacks.reboot(api)
    assert agreed(told, before, scanner.scan()) == shown


@pytest.mark.parametrize(("case", "guide"), [("rhel9-bls", "rhel9"), ("rhel8-kernelopts-tuned", "ol8")])
def test_the_mitigations_in_the_boot_files_of_enterprise_systems(api, case, guide):
    """These checks read only files, so nothing needs to boot."""
    disguise.disguise(api)
    disguise.install(api, case)
    api.sh(f"""
        cd /sys/devices/system/cpu/vulnerabilities
        echo 'Mitigation: Retpolines' > spectre_v2; echo 'Mitigation: PTE Inversion' > l1tf
        echo 'Mitigation: Speculative Store Bypass disabled via prctl' > spec_store_bypass
        sed -i 's/console=ttyS0/{HARDENED} &/' /etc/default/grub /boot/loader/entries/* $(ls /etc/kernel/cmdline)
        cd /boot/grub2; test ! -e grubenv || grub-editenv grubenv set "$(grep ^kernelopts grubenv) {HARDENED}"
    """)
    scanner = Scanner(api, MITIGATION_RULES, guide)
    before = scanner.scan()
    assert set(before.values()) == {"pass"}
    for preset in ("api_server", "all"):
        told = switch_and_foretell(api, "cpu_mitigations", state="disabled", preset=preset)
        assert ("grub2_pti_argument", "fails") in agreed(told, before, scanner.scan())
        api.switch("cpu_mitigations", state="original")
    assert scanner.scan() == before
