import yaml

from tests.support import paths


def test_every_molecule_test_is_in_its_scenarios_sequence():
    scenarios = list((paths.ROOT / "molecule").glob("*/molecule.yml"))
    assert scenarios
    for scenario in scenarios:
        steps = [step.split() for step in yaml.safe_load(scenario.read_text())["scenario"]["test_sequence"]]
        verified = {scenario.parent / folder for action, *folders in steps if action == "verify" for folder in folders}
        assert verified == {test.parent for test in scenario.parent.rglob("test_*.py")}
