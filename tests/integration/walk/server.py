"""The walk's server, as its owner handles it: an API in Docker with data of its own, behind one of four firewalls."""

from tests.lab.ordinary import IMAGE
from tests.support import managers
from tests.support.distribution import ROOT
from tests.support.firewall_trials import wait_until

API = 8080
# The container listens on it and does not publish it.
UNPUBLISHED = 9090
# The host listens on these. The firewall closes the first, and allows the others until the owner blocks them.
PRIVATE, *ALLOWED = range(9200, 9206)
OPTIONS = ["--restart=unless-stopped", "--cap-drop=ALL", "--user=33", "--stop-timeout=1"]
COMMAND = ["/usr/sbin/nginx", "-c", "/etc/nginx/api.conf"]
RECREATION = {
    "hotpath_recreate_tasks": str(ROOT / "examples/recreate_container.yml"),
    "containers_to_run": {
        "api": {"options": OPTIONS, "network": [f"--publish={API}:{API}"], "image": "lab-data", "command": COMMAND}
    },
}
# In the container. The image declares the first a VOLUME.
VOLUME, LAYER = "/var/lib/data", "/var/lib/nginx"
_LISTENER = "[Service]\nExecStart=/usr/bin/busybox httpd -f -p %i -h /srv\n[Install]\nWantedBy=multi-user.target\n"
_RULES = "/etc/iptables/rules.v4"
# By firewall: how the owner allows a port, and how they take that back while the firewall is off.
_ALLOW = {
    "iptables": f"sed -i '/^COMMIT/i -A INPUT -p tcp -m tcp --dport {{0}} -j ACCEPT' {_RULES}",
    "ufw": "ufw allow {0}/tcp",
    "firewalld": "firewall-cmd --permanent --add-port {0}/tcp",
    "nftables": "echo 'tcp dport {0} accept' > /etc/nftables.d/{0}.nft",
}
_BLOCK = {
    "iptables": f"sed -i '/--dport {{0}} /d' {_RULES}",
    "ufw": "ufw delete allow {0}/tcp",
    "firewalld": "firewall-offline-cmd --remove-port {0}/tcp",
    "nftables": "rm /etc/nftables.d/{0}.nft",
}
FIREWALLS = list(_ALLOW)


class Server:
    def __init__(self, host, client, firewall):
        self.host, self.client, self.firewall = host, client, firewall
        host.sh(f"systemctl disable --now api; sed -i '/ -s 198.18./d' {_RULES}; echo hello > /srv/index.html")
        if firewall != "iptables":
            host.sh(managers.BARE)
            managers.SET_UPS[firewall](host)
        host.write("/etc/systemd/system/page@.service", _LISTENER)
        host.sh(f"systemctl enable --now {' '.join(f'page@{port}' for port in (PRIVATE, *ALLOWED))}")
        host.sh("\n".join(_ALLOW[firewall].format(port) for port in ALLOWED))
        with_volume = f"docker import --change 'VOLUME {VOLUME}' - lab-data"
        host.sh(f"mkdir -p /tmp/image{VOLUME}; systemctl enable --now docker")
        host.sh(IMAGE.replace("docker import - lab-api", with_volume))
        host.sh(" ".join(["docker run --detach --name api", f"--publish={API}:{API}", *OPTIONS, "lab-data", *COMMAND]))
        self.boot()

    def boot(self):
        self.host.reboot()
        self.host.sh("docker ps")

    def open_ports(self):
        ports = {f"http://192.0.2.1:{port}/": port for port in (API, UNPUBLISHED, PRIVATE, *ALLOWED)}
        return {ports[visit] for visit in self.client.reaches(*ports, seconds=2)}

    def await_api(self):
        wait_until(lambda: self.client.reaches(f"http://192.0.2.1:{API}/"), seconds=30)

    def block(self, port):
        self.host.sh(_BLOCK[self.firewall].format(port))

    def in_container(self, command):
        return self.host.infra.run(f"docker exec api /usr/bin/busybox {command}").rc == 0

    def files(self):
        """By container, those in its volume and its layer. A killed run may leave the old container beside the new."""
        listing = "; ".join(f"docker cp $name:{folder} - | tar -t" for folder in (VOLUME, LAYER))
        names = self.host.sh("docker ps --all --format {{.Names}}").split()
        return {name: {f"/var/lib/{one}" for one in self.host.sh(f"name={name}; {listing}").split()} for name in names}

    def container_state(self):
        """Its network, and its seccomp mode."""
        pid, network = self.host.sh("docker inspect -f '{{.State.Pid}} {{.HostConfig.NetworkMode}}' api").split()
        return network, self.host.sh(f"sed -n 's/^Seccomp:\\t//p' /proc/{pid}/status")
