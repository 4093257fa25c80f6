"""Seeded random rulesets over the whole whitelist, and conversations that are likely to meet their rules."""

import re

from .packet_probe import ACK, FIN, HOST, LINKS, NAT_PORTS, PEER_MAC, RST, SYN

PORTS = [22, 53, 80, 81, 443, 1024, 8080, 65535]
STATES = ["NEW", "ESTABLISHED", "RELATED", "INVALID", "UNTRACKED"]
FLAGS = ["FIN", "SYN", "RST", "PSH", "ACK", "URG"]
MARKS = ["0x1", "0x2", "0x0", "0x1/0x1", "0x2/0x3", "0x100/0xff00", "0x80000000/0x80000000", "0x3/0x1", "0x101/0x0"]
MASKS = ["0xffffffff", "0xffffffff", "0xff", "0x101", "0x80000002", "0x0"]
USER_CHAINS = ["log", "a-b", "a.b"]
COMMENTS = ["plain", '"two words"', '"say \\"$x\\" # {}"', "x" * 200, '"größe"', '"-j"']
LOG_OPTIONS = ['--log-prefix "cost $x "', "--log-prefix a\\b", "--log-level 6", "--log-uid", "--log-tcp-options"]
NFLOG_OPTIONS = [
    "",
    '--nflog-group 7 --nflog-prefix "cost $x"',
    "--nflog-size 30",
    "--nflog-size 0",
    "--nflog-range 30",
]
MACS = [PEER_MAC, "02:00:00:00:0A:0B"]
OWNERS = [0, 33, 1000, 70000]
# No list or bucket forgets within a test, so that the outcome does not depend on its speed.
WINDOWS = ["", "--seconds 900", "--seconds 900 --hitcount 2", "--seconds 900 --hitcount 5", "--hitcount 3"]
LISTS = {"DEFAULT": "", '"a;$b"': "--mask {mask}", "a__b": ""}
BUCKETS = {
    "all": "--hashlimit-burst 9",
    "peer": "--hashlimit-burst 2 --hashlimit-mode srcip",
    "net": "--hashlimit-mode srcip,dstip --hashlimit-srcmask {prefix} --hashlimit-dstmask 0",
    "few": "--hashlimit-mode srcip --hashlimit-htable-size 4 --hashlimit-htable-max 12",
    "port": "--hashlimit-burst 1 --hashlimit-mode dstip,srcport,dstport",
}
INBOUND, OUTBOUND = ("PREROUTING", "INPUT", "FORWARD"), ("OUTPUT", "POSTROUTING")
HOOKS = {
    "raw": ["PREROUTING", "OUTPUT"],
    "mangle": ["PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"],
    "nat": ["PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"],
    "filter": ["INPUT", "FORWARD", "OUTPUT"],
    "security": ["FORWARD", "OUTPUT"],
}
FAMILIES = {
    "ip": {
        "address": "198.51.100.{}",
        "prefixes": [32, 32, 32, 31, 30, 29],
        "beyond": ["203.0.113.1", "203.0.113.9"],
        "translated": ["203.0.113.20", "203.0.113.20-203.0.113.23"],
        "icmp": "icmp --icmp-type",
        "types": [0, 3, 8, 13],
        "hops": "ttl",
        "mask": "255.255.255.252",
        "groups": ["224.0.0.1", "255.255.255.255", "192.0.2.3"],
        "address types": ["LOCAL", "UNICAST", "BROADCAST", "MULTICAST", "LOCAL,BROADCAST", "UNICAST,MULTICAST,ANYCAST"],
        "rejections": "icmp-net-unreachable icmp-host-unreachable icmp-port-unreachable icmp-proto-unreachable "
        "icmp-net-prohibited icmp-host-prohibited icmp-admin-prohibited",
    },
    "ip6": {
        "address": "2001:db8:5::{:x}",
        "prefixes": [128, 128, 128, 127, 126, 125],
        "beyond": ["2001:db8:7::1", "2001:db8:7::9"],
        "translated": ["2001:db8:7::20", "2001:db8:7::20-2001:db8:7::23"],
        "icmp": "ipv6-icmp --icmpv6-type",
        "types": [1, 2, 128, 129, 200],
        "hops": "hl",
        "mask": "ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffc",
        "groups": ["ff02::1", "ff05::9", "2001:db8::"],
        "address types": ["LOCAL", "LOCAL", "UNICAST", "MULTICAST", "UNSPEC"],
        "rejections": "icmp6-no-route icmp6-adm-prohibited icmp6-addr-unreachable icmp6-port-unreachable "
        "icmp6-policy-fail icmp6-reject-route",
    },
}


class Generator:
    def __init__(self, dice, name):
        self.dice, self.pick, self.name, self.family = dice, dice.choice, name, FAMILIES[name]

    def chance(self, odds):
        return self.dice.random() < odds

    def maybe_not(self):
        return self.pick(["", "", "! "])

    def some(self, items):
        return ",".join(self.dice.sample(items, self.pick([1, 2])))

    def peer(self):
        return self.family["address"].format(self.dice.randrange(16))

    def port_range(self):
        return ":".join(map(str, sorted(self.dice.sample(PORTS, self.pick([1, 1, 2])))))

    def network(self, end):
        pool = [self.peer()] + [HOST[self.name], *self.family["beyond"]] * (end == "-d")
        return f"{end} {self.pick(pool)}/{self.pick(self.family['prefixes'])}"

    def protocol(self):
        no, ports, pick = self.maybe_not, self.port_range, self.pick
        icmp, option = self.family["icmp"].split()
        transport = f"-p {pick(['tcp', 'tcp', 'udp'])}"
        flags = self.dice.sample(FLAGS, pick([1, 2, 4]))
        return pick([
            f"{no()}-p {pick(['tcp', 'udp', 'gre', 'esp', '132', icmp])}",
            f"{transport} {no()}--dport {ports()}",
            f"{transport} {no()}--sport {ports()} {no()}--dport {ports()}",
            f"{transport} ! --sport {pick(PORTS)} ! --dport {pick(PORTS)}",
            f"{transport} -m multiport {no()}--{pick(['s', 'd', 'd', ''])}ports {ports()},{ports()}",
            f"-p tcp {no()}--tcp-flags {','.join(flags)} {pick([*flags, 'NONE', ','.join(flags[:2]), 'SYN'])}",
            pick([f"-p tcp {no()}--syn", "-p udp -m udp", "-p esp -m esp", "-p tcp --tcp-flags ALL NONE"]),
            f"-p {icmp} {no()}{option} {pick(self.family['types'])}{pick(['', '', '/0', '/4'])}",
        ])  # fmt: skip

    def address_type(self, chain):
        sides = ["in"] * (chain in INBOUND) + ["out"] * (chain in ("FORWARD", *OUTBOUND))
        interface = self.pick(["", *(f"--limit-iface-{side}" for side in sides)])
        types = {end: self.pick(self.family["address types"]) for end in self.some(["src", "dst"]).split(",")}
        if self.name == "ip6" and types.get("src") == "LOCAL" and not interface:
            types["src"] = "UNICAST"
        return (
            f"-m addrtype {' '.join(f'{self.maybe_not()}--{end}-type {one}' for end, one in types.items())} {interface}"
        )

    def packet_match(self, chain):
        no, pick = self.maybe_not, self.pick
        ids = ["0", "33", "1000", "1-1000", "256-70000"]
        owner = " ".join(f"{no()}--{kind}-owner {pick(ids)}" for kind in self.some(["uid", "gid"]).split(","))
        routing = pick([f"{no()}--rt-type {pick([0, 0, 2])}", f"--rt-type 0 {no()}--rt-segsleft 1:3", ""])
        return pick([
            f"-m length {no()}--length {pick(['28', '44', '48', '64', '0:60', '61:300', '256:65535'])}",
            f"-m pkttype {no()}--pkt-type {pick(['unicast', 'broadcast', 'multicast'])}",
            self.address_type(chain),
            *[f"-m mac {no()}--mac-source {pick(MACS)}"] * (chain in INBOUND),
            *[f"-m owner {owner}"] * 4 * (chain in OUTBOUND),
            *[f"-m rt {routing}"] * (self.name == "ip6"),
        ])  # fmt: skip

    def recent(self, action=None, name=None):
        pick, name = self.pick, name or self.pick(list(LISTS))
        asking = f"{pick(['--rcheck', '! --rcheck', '--update', '--update'])} {pick(WINDOWS)}"
        action = action or pick(["--set", "--remove", asking, asking, asking])
        return f"-m recent {action} --name {name} {LISTS[name].format(**self.family)} {pick(['', '', '', '--rdest'])}"

    def hashlimit(self, before):
        has_ports = re.search(r"(?<!! )-p (tcp|udp) .*port", before)
        name = self.pick([name for name in BUCKETS if has_ports or name != "port"])
        settings = BUCKETS[name].format(prefix=self.family["prefixes"][-1])
        return f"-m hashlimit --hashlimit-{self.pick(['upto', 'above'])} 1/hour {settings} --hashlimit-name {name}"

    def matches(self, chain, stateful):
        text = self.plain_matches(chain, stateful)
        words = [
            self.packet_match(chain) * self.chance(0.25),
            self.hashlimit(text) * self.chance(0.08),
            self.recent() * self.chance(0.12),
            self.recent() * self.chance(0.03),
            self.packet_match(chain) * self.chance(0.05),
        ]
        return " ".join(filter(None, [text, *words]))

    def plain_matches(self, chain, stateful):
        no, pick, hops = self.maybe_not, self.pick, self.family["hops"]
        low, high = (self.family["address"].format(number) for number in sorted(self.dice.sample(range(16), 2)))
        words = [
            f"{no()}-i {pick(['eth0', 'wan+', 'lo'])}" * self.chance(0.15 * (chain not in ("OUTPUT", "POSTROUTING"))),
            f"{no()}-o {pick(['eth0', 'wan+', 'lo'])}" * self.chance(0.15 * (chain not in ("INPUT", "PREROUTING"))),
            f"{no()}-f" * self.chance(0.04 * (self.name == "ip")),
            self.protocol() * self.chance(0.6),
            f"-m iprange {no()}--{pick(['src', 'dst'])}-range {low}-{high}" * self.chance(0.1),
            f"-m {hops} {pick(['--{}-lt', '--{}-gt', '--{}-eq', '! --{}-eq']).format(hops)} 64" * self.chance(0.06),
            f"-m mark {no()}--mark {pick(MARKS)}" * self.chance(0.08),
            f"-m connmark {no()}--mark {pick(MARKS)}" * self.chance(0.06 * stateful),
            f"-m state {no()}--state {self.some(STATES)}" * self.chance(0.12 * stateful),
            f"-m conntrack {no()}--ctstate {self.some([*STATES, 'SNAT', 'DNAT'])}" * self.chance(0.15 * stateful),
            f"-m limit --limit 1/{pick(['hour', 'day'])} --limit-burst 1" * self.chance(0.03),
            f"-m limit --limit 1/hour --limit-burst {pick([2, 5, 9])}" * self.chance(0.08),
        ]
        words[-2] *= not words[-1]
        text = " ".join(filter(None, words))
        # Sometimes the limit comes first, and is used up by packets that the rest turns down.
        if words[-1] and self.chance(0.5) and not any(word in text for word in ("NAT", "--ports", "/0", "/4")):
            return " ".join(filter(None, [words[-1], *words[:-1]]))
        return text

    def nat_target(self, chain, has_ports):
        pick, address = self.pick, self.pick(self.family["translated"])
        ports = pick(["", "8080", "81", f"{NAT_PORTS[1]}-{NAT_PORTS[-1]}"]) if has_ports else ""
        random = pick(["", " --random"]) * ("-" in ports)
        bracketed = f"[{address}]" if self.name == "ip6" and ports else address
        where = pick([bracketed, bracketed, ""]) + f":{ports}" if ports else address
        to_ports = f" --to-ports {ports}" * bool(ports)
        if chain in ("PREROUTING", "OUTPUT"):
            return pick([f"DNAT --to-destination {where}{pick(['', ' --persistent'])}", f"REDIRECT{to_ports}"]) + random
        random = pick([random, " --random-fully"]) if random else ""
        return pick([f"SNAT --to-source {where}", *[f"MASQUERADE{to_ports}"] * (chain == "POSTROUTING")]) + random

    def target(self, table, chain, matches, stateful):
        pick, words = self.pick, f" {matches} ".replace("! -p", "")
        onward = USER_CHAINS[USER_CHAINS.index(chain) + 1 :] if chain in USER_CHAINS else USER_CHAINS
        targets = ["ACCEPT", "RETURN", f"LOG {pick(LOG_OPTIONS)}", f"MARK --set-xmark {pick(MARKS)}"]
        targets += [f"NFLOG {pick(NFLOG_OPTIONS)}"]
        if table == "filter":
            targets += ["ACCEPT", "DROP", "DROP", f"REJECT --reject-with {pick(self.family['rejections'].split())}"]
            targets += ["REJECT", *["REJECT --reject-with tcp-reset"] * 2 * (" -p tcp" in words)]
        elif table == "nat":
            onward = onward[:1] * (chain == "PREROUTING")
            hook = "PREROUTING" if chain in USER_CHAINS else chain
            targets += [self.nat_target(hook, " -p tcp" in words or " -p udp" in words)] * 12
        elif table == "mangle":
            copy = f"CONNMARK --{pick(['save', 'restore'])}-mark --nfmask {pick(MASKS)} --ctmask {pick(MASKS)}"
            targets += [f"MARK --set-xmark {pick(MARKS)}"] * 4 + ["DROP"]
            targets += [f"CONNMARK --set-xmark {pick(MARKS)}", copy] * 4 * stateful
        else:
            targets += ["DROP", *["NOTRACK", "CT --notrack"] * (table == "raw")]
        return pick(["", *(f"-j {one}" for one in targets), *(f"-{pick('jg')} {name}" for name in onward)])

    def run_of_rules(self, table, chain, stateful):
        """Rules with one target that differ in their addresses and ports, which is what becomes a set."""
        pick, count = self.pick, self.pick([1, 1, 1, 2, 4, 9])
        transport = pick(["tcp", "udp"]) * self.chance(0.5 * (count > 1))
        matches = f"-p {transport}" if transport else self.matches(chain, stateful)
        target = self.target(table, chain, matches, stateful)
        # Such rules go deeper in nftables, which refuses more than 15 levels.
        if re.search(r"RETURN|-g |-j [a-z]", target):
            depth = 2 * count * len(re.findall(r"-m recent|-m hashlimit|! --.id-owner", matches))
            if depth > self.levels_left:
                target = ""
            else:
                self.levels_left -= depth
        ends = pick([["-s"], ["-s"], ["-d"], ["-s", "-d"], *[[]] * 4 * (count == 1 and bool(matches))])
        negation = pick(["", "", "", "", "! "])
        for dummy in range(count):
            addresses = " ".join(negation + self.network(end) for end in ends)
            ports = pick([f"--dport {self.port_range()}", f"-m multiport --dports {pick(PORTS)},{pick(PORTS)}"])
            comment = f"-m comment --comment {pick(COMMENTS)}" * self.chance(0.15)
            yield f"-A {chain} {addresses} {matches} {ports * bool(transport)} {comment} {target}"

    def table(self, table, stateful):
        self.levels_left = 4
        policies = ["ACCEPT"] * 3 + ["DROP"] * (table == "filter")
        lines = [f"*{table}", *(f":{chain} {self.pick(policies)} [0:0]" for chain in HOOKS[table])]
        lines += [f":{chain} - [0:0]" for chain in USER_CHAINS]
        for chain in HOOKS[table] + USER_CHAINS:
            most = 5 if table == "filter" and chain != "OUTPUT" else 2
            for dummy in range(self.dice.randint(0, most)):
                lines += self.run_of_rules(table, chain, stateful)
            if table == "mangle" and self.chance(0.3):
                sizes = [
                    "--set-mss 1300",
                    "--set-mss 1440",
                    *["--clamp-mss-to-pmtu"] * 2 * (chain in ("FORWARD", *OUTBOUND)),
                ]
                lines.append(f"-A {chain} -p tcp --tcp-flags SYN,RST SYN -j TCPMSS {self.pick(sizes)}")
        if table == "filter":
            for name in LISTS:
                place = self.dice.randint(1 + len(HOOKS[table] + USER_CHAINS), len(lines))
                lines.insert(place, f"-A {self.pick(HOOKS[table])} {self.protocol()} {self.recent('--set', name)}")
        return [*lines, "COMMIT"]

    def ruleset(self):
        stateful = self.chance(0.75)
        odds = {"raw": 0.3, "mangle": 0.5, "nat": 0.6 * stateful, "filter": 1, "security": 0.15}
        lines = [line for table in HOOKS if self.chance(odds[table]) for line in self.table(table, stateful)]
        return "\n".join([*lines, ""])

    def server_ruleset(self):
        """A stateful firewall around port 80, of the kind that untracked_ports is for."""
        pick, no = self.pick, self.maybe_not

        def rule(chain, onward):
            side = "-d" if chain == "OUTPUT" else "-s"
            port = f"--{pick('ssd' if chain == 'OUTPUT' else 'dds')}port {pick(['80', '80', '80:443', '22'])}"
            words = [
                f"{no()}{self.network(side)}" * self.chance(0.35),
                pick(["", "", f"-p tcp {no()}{port}", f"-p tcp {port}", f"-p tcp {no()}--syn", self.protocol()]),
                f"-m conntrack {no()}--ctstate {self.some([*STATES, 'NEW', 'ESTABLISHED'])}" * self.chance(0.6),
            ]
            targets = ["ACCEPT", "ACCEPT", "ACCEPT", "DROP", "REJECT", "RETURN", "MARK --set-xmark 0x2/0x2"]
            return f"-A {chain} {' '.join(words)} " + pick(
                [*(f"-j {one}" for one in targets), *(f"-{pick('jg')} {name}" for name in onward)]
            )

        lines = ["*filter", *(f":{chain} {pick(['ACCEPT', 'DROP'])} [0:0]" for chain in HOOKS["filter"])]
        lines += [f":{chain} - [0:0]" for chain in USER_CHAINS]
        for chain in HOOKS["filter"] + USER_CHAINS:
            onward = USER_CHAINS[USER_CHAINS.index(chain) + 1 :] if chain in USER_CHAINS else USER_CHAINS
            rules = [rule(chain, onward) for dummy in range(self.dice.randint(0, 4))]
            if chain not in USER_CHAINS:
                usual = [f"-A {chain} -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"] * self.chance(0.85)
                usual += [f"-A {chain} -m conntrack --ctstate INVALID -j DROP"] * self.chance(0.5)
                usual += [f"-A {chain} -p tcp --dport 80 -m conntrack --ctstate NEW -j ACCEPT"] * self.chance(0.7)
                rules = self.dice.sample(rules + usual, len(rules + usual))
            lines += rules
        return "\n".join([*lines, "-A FORWARD -m state --state NEW", "COMMIT", ""])

    def flow(self):
        pick, flow = self.pick, self.plain_flow()
        flow |= {"mac": pick(MACS), "owner": [pick(OWNERS), pick(OWNERS)]}
        if flow["flags"] & SYN:
            flow["mss"] = pick([1460, 1460, 9000, 1250])
        elif not flow["fragmented"]:
            flow["padding"] = pick([0, 0, 20, 300])
        if self.name == "ip6" and self.chance(0.15):
            flow["routing"] = [pick([0, 0, 2]), pick([0, 0, 1])]
        if flow["from"] != "local" and flow["protocol"] == "udp" and self.chance(0.3):
            flow["destination"] = pick([*self.family["groups"], LINKS[self.name]["second"]])
            flow["to_mac"] = pick(["ff:ff:ff:ff:ff:ff", "01:00:5e:00:00:01"])
        return flow

    def plain_flow(self):
        pick, host = self.pick, HOST[self.name]
        origin = pick([0, 0, 0, 1, "local"])
        protocol = pick(["tcp"] * 5 + ["udp"] * 3 + ["icmp", "icmp", pick(["gre", "esp", "sctp"])])
        destinations = [self.peer(), self.peer(), host] if origin == "local" else [host, host, *self.family["beyond"]]
        return {
            "from": origin,
            "source": host if origin == "local" else self.peer(),
            "destination": pick(destinations),
            "protocol": protocol,
            "sport": pick(PORTS),
            "dport": pick([*PORTS, 80, 23, 1023]),
            "flags": pick([SYN] * 6 + [ACK, SYN | FIN, 0, FIN | 8 | 32, SYN | ACK, RST]) if protocol == "tcp" else 0,
            "type": pick(self.family["types"]),
            "code": pick([0, 0, 4]),
            "hops": pick([64, 64, 64, 63, 65, 255]),
            "fragmented": origin != "local" and protocol != "tcp" and self.chance(0.2),
        }

    def server_flow(self):
        """Mostly to port 80, and never what an exempt port is known to treat differently."""
        flow = self.plain_flow()
        if self.chance(0.4) and flow["from"] != "local":
            flow |= {"protocol": "tcp", "dport": 80, "flags": SYN, "fragmented": False}
        if flow["from"] == "local" and flow["sport"] == 80 and flow["destination"] != flow["source"]:
            flow["sport"] = 81
        if flow["dport"] == 80 and flow["flags"] in (ACK, RST) and flow["destination"] == HOST[self.name]:
            flow["flags"] = SYN
        return flow
