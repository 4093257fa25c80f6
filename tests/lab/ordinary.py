"""Makes the lab's api an ordinary server: its API in Docker on a published port, behind a short firewall."""

from __future__ import annotations

from . import ssh

# There is no registry to pull from, so the image is made of the host's own programs.
IMAGE = r"""
    mkdir -p /tmp/image/run /tmp/image/var/lib/nginx /tmp/image/var/log/nginx; cd /tmp/image
    cp -L --parents /usr/sbin/nginx /usr/bin/busybox /etc/nginx/api.conf $(ldd /usr/sbin/nginx | grep -o '/[^ ]*') .
    cp --parents /etc/passwd /etc/group .; chmod -R a+rwX run var
    tar -c . | docker import - lab-api
"""
# The container is as demo-container.yml describes it. Nested in the lab's own, it can be granted no capability.
_SERVER = f"""
    set -e
    systemctl disable --now --quiet api
    sed -i '/ -s 198.18./d' /etc/iptables/rules.v4; iptables-restore /etc/iptables/rules.v4
    systemctl enable --now --quiet docker
    {IMAGE}
    docker run --detach --name api --publish=8080:8080 --restart=unless-stopped --cap-drop=ALL --user=33 \\
        lab-api /usr/sbin/nginx -c /etc/nginx/api.conf
    curl --silent --fail --retry 30 --retry-all-errors --retry-delay 1 http://127.0.0.1:8080/
"""


def prepare() -> None:
    ssh.run_on("api", _SERVER)
