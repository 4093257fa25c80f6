"""OpenSCAP with Debian's build of the SCAP Security Guide, and what our report says that it will find."""

import re

from plugins.plugin_utils._change.policy import Interruptions
from plugins.plugin_utils._report import controls
from plugins.plugin_utils._tune.log.model import Step
from tests.lab.debian import GUIDES

_RULE = "xccdf_org.ssgproject.content_rule_"
# What the guides ask of the kernel's command line. The last two words are none of our business.
HARDENED = "pti=on mds=full l1tf=flush spectre_v2=on spec_store_bypass_disable=prctl audit=1 slab_nomerge=yes"
MITIGATION_RULES = "grub2_(pti|mds|l1tf|spec|mitigation|audit_argument|slab_nomerge)"


class Scanner:
    def __init__(self, host, rules, *guides):
        """`rules` is a pattern for the names of those to run."""
        self.host, self.commands = host, {}
        for guide in guides:
            # No guide is for Debian 13, so each loses the line that ties it to one release. Those for other
            # distributions also lose their conditions, which ask rpm.
            condition = "cpe:" if guide.startswith(("debian", "ubuntu")) else ""
            copy = f"/var/tmp/{guide}.xml"
            host.sh(f"sed '/<xccdf-1.2:platform idref=\"{condition}/d' {GUIDES}/ssg-{guide}-ds.xml > {copy}")
            names = re.findall(rf"{_RULE}(\S+)", host.sh(f"grep -o ':Rule [^>]*id=\"[^\"]*' {copy}"))
            chosen = " ".join(f"--rule {_RULE}{name}" for name in names if re.search(rules, name))
            assert chosen, guide
            self.commands[guide] = f"oscap xccdf eval --skip-valid --progress --profile '(all)' {chosen} {copy}"

    def scan(self):
        """The result of each rule, by guide and rule. oscap ends with 2 where one fails."""
        results = {}
        for guide, command in self.commands.items():
            printed = self.host.sh(f"{command} || test $? = 2")
            results |= {(guide, rule): result for rule, result in re.findall(rf"{_RULE}(\S+):(\w+)", printed)}
        return results


def switch_and_foretell(host, switch, **options):
    """Makes the change, and returns the pairs of a check and its outcome that the report gives for it."""
    done = host.switch(switch, **options)
    step = Step(
        switch, {switch: options["state"]}, {switch: options}, done["changes"], done["gives_up"], Interruptions()
    )
    return {(one.check, one.outcome) for one in controls.review(step).controls}


def agreed(told, before, after):
    """Those outcomes that the scans show. The report must name all that now fail, and be wrong about none."""
    print(
        *(f"{key}: {before[key]}, then {after[key]}" for key in before if "pass" in before[key] + after[key]), sep="\n"
    )
    passed = {rule for (guide, rule), result in before.items() if result == "pass"}
    failing = {(key[1], "fails") for key in before if after[key] == "fail" != before[key]}
    passing = {(key[1], "wrongly passes") for key in before if after[key] == "pass" == before[key]}
    unnamed, wrong = failing - told, {one for one in told if one[0] in passed} - failing - passing
    assert not unnamed | wrong, f"The report lacks {unnamed}, and is wrong about {wrong}."
    return told & (failing | passing)
