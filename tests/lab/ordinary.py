"""Makes the lab's api an ordinary server: a Compose project of a proxy, an app and a database."""

from __future__ import annotations

import shlex
from pathlib import Path

from . import ssh
from .debian import SHELF

FOLDER = "/srv/shop"
# There is no registry to pull from, so the image is made of the host's own programs.
IMAGE = r"""
    mkdir -p /tmp/image/run /tmp/image/data /tmp/image/var/lib/nginx /tmp/image/var/log/nginx; cd /tmp/image
    cp -L --parents /usr/sbin/nginx /etc/nginx/api.conf $(ldd /usr/sbin/nginx | grep -o '/[^ ]*') .
    # Before glibc 2.34, names are resolved by libraries that ldd does not list.
    cp -L --parents /lib/*/libnss_dns.so.2 /lib/*/libnss_files.so.2 /lib/*/libresolv.so.2 .
    install -D /bin/busybox usr/bin/busybox; cp --parents /etc/passwd /etc/group .
    # Before 1.19, nginx makes this file whatever it is told.
    touch var/log/nginx/error.log; chmod -R a+rwX run var data
    tar -c . | docker import - lab-api
"""
_SERVER = f"""
    set -e
    systemctl disable --now --quiet api
    sed -i '/ -s 198.18./d' /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4
    DEBIAN_FRONTEND=noninteractive dpkg --install {SHELF}/docker-compose/*.deb
    systemctl enable --now --quiet docker
    {IMAGE}
"""
_ANSWERS = "curl --silent --fail --retry 30 --retry-all-errors --retry-delay 1 http://127.0.0.1:8080/"
UP = f"cd {FOLDER}; docker compose up --detach; {_ANSWERS}"
# The proxy is then the host's own nginx, and the app is published for it.
UP_BEHIND_THE_HOST = f"""
    cd {FOLDER}; echo 'services: {{app: {{ports: ["127.0.0.1:3000:3000"]}}}}' > compose.override.yaml
    docker compose up --detach app
    sed 's/app:3000/127.0.0.1:3000/; 1i user www-data;' proxy.conf > /etc/nginx/api.conf
    systemctl enable --now --quiet api; {_ANSWERS}
"""


def prepare(up: str = UP, host: str = "api") -> None:
    files = sorted(Path(__file__).with_name("shop").iterdir())
    writes = "".join(f"printf %s {shlex.quote(one.read_text())} > {FOLDER}/{one.name}\n" for one in files)
    ssh.run_on(host, f"{_SERVER}\nmkdir -p {FOLDER}\n{writes}{up}")
