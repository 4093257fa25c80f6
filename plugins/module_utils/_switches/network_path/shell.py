"""The shell functions behind the settings. The same text reads them, changes them, and sets them at boot.

The boot script must find the interrupts without Python. A second reader of sysfs could disagree with it.
"""

from __future__ import annotations

import re
from typing import Iterable

_IRQBALANCE_DROP_IN = "/run/systemd/system/irqbalance.service.d/zz-hotpath.conf"
_PATH = "PATH=$PATH:/usr/sbin:/sbin\n"

# Each comes before those that it calls. An empty line ends one.
_LIBRARY = r"""
# NAME [DRIVER PLACE [INTERFACE]]. Prints the name that it has now.
await_device() {
    for _ in $(seq 60); do
        device=$(card_for "$@")
        grep -qsxE 'up|unknown' "/sys/class/net/$device/operstate" && echo "$device" && return
        sleep 0.5
    done
    echo "$1 is not up, so its settings may be missing." >&2
    echo "$device"
}

# The name may be gone or another card's. The one in that seat below the interface, or the default route, stands in.
card_for() {
    if [ $# = 1 ] || cards_of "${4:-$1}" | grep -qxF "$1 $2"; then echo "$1"; return; fi
    cards_of "${4:-$(default_devices | head -n 1)}" |
        awk -v driver="$2" -v place="$3" '$2 == driver && ++n == place { print $1 }'
}

cards_of() {
    cards_under "$1" | grep . || { [ -e "/sys/class/net/$1/ifindex" ] && echo "$1 virtual"; }
}

default_devices() {
    awk '$2 $8 == "0000000000000000" && $1 != "*" { print $7, $1 }' /proc/net/route | sort -n | cut -d' ' -f2
    awk '$2 == "00" && NF > 9 && $10 != "lo" { print $6, $10 }' /proc/net/ipv6_route 2>/dev/null | sort | cut -d' ' -f2
}

cards_under() {
    driver=$(readlink "/sys/class/net/$1/device/driver") && echo "$1 ${driver##*/}"
    for lower in "/sys/class/net/$1"/lower_*; do
        [ ! -e "$lower" ] || cards_under "${lower##*/lower_}"
    done
}

# DEVICE QUEUE=CPUS...
pin_interrupts() {
    queue_interrupts "$1" | while read -r irq queue; do
        for wanted; do
            [ "${wanted%=*}" != "$queue" ] || put "${wanted#*=}" "/proc/irq/$irq/smp_affinity_list" || exit
        done
    done
}

show_interrupts() {
    queue_interrupts "$1" | while read -r irq queue; do
        read -r cpus < "/proc/irq/$irq/smp_affinity_list" && echo "$queue=$cpus"
    done
}

# DEVICE FILE QUEUE=VALUE...
steer() {
    queues=/sys/class/net/$1/queues file=$2
    shift 2
    for wanted; do
        [ ! -e "$queues/${wanted%=*}" ] || put "${wanted#*=}" "$queues/${wanted%=*}/$file" || return
    done
}

# VALUE PATTERN EXCEPTION...
put_each() {
    for file in $2; do
        printf '%s\n' "$@" | tail -n +3 | grep -qxF "$file" || put "$1" "$file"
    done
}

# VALUE FILE. tee gives the kernel's reason for a failure, and dash's own echo does not.
put() {
    printf '%s\n' "$1" | tee "$2" > /dev/null
}

# The kernel does not take noqueue as a child of mq. At the root, it stands under every queue.
remove_qdisc() {
    if tc qdisc show dev "$1" | grep '^qdisc' | grep -qvE '^qdisc (noqueue |[^ ]+ (0|ffff):)'; then
        echo "Someone has set up a queueing discipline on $1, so it stays." >&2
    else
        tc qdisc replace dev "$1" root noqueue
    fi
}

# DEVICE KIND. Once the root is deleted, the kernel gives each queue the kind that is the default just then.
default_qdisc() {
    default=/proc/sys/net/core/default_qdisc
    usual=$(cat $default 2>/dev/null || echo "$2")
    [ "$usual" = "$2" ] || echo "$2" > $default
    tc qdisc del dev "$1" root
    [ "$usual" = "$2" ] || echo "$usual" > $default
}

# DEVICE... Without any, irqbalance gets all interrupts back.
spare_from_irqbalance() {
    drop_in=DROP_IN
    has_irqbalance || return 0
    start=$(systemctl cat irqbalance.service | sed '/zz-hotpath\.conf$/,$d' | grep '^ExecStart=.' | tail -n 1)
    if [ $# = 0 ]; then
        rm -f $drop_in
        rmdir ${drop_in%/*} 2>/dev/null
    else
        mkdir -p ${drop_in%/*}
        printf '%s\n' "# $*" '[Service]' 'ExecStart=' "$start$(bans "$@")" > $drop_in
    fi
    systemctl daemon-reload
    systemctl reset-failed irqbalance.service 2>/dev/null
    systemctl try-restart irqbalance.service
}

show_irqbalance() {
    has_irqbalance || return 0
    pid=$(systemctl show --property=MainPID irqbalance.service | cut -d= -f2)
    spared=$(sed -n 's/^# //p' DROP_IN 2>/dev/null)
    if [ "$pid" != 0 ]; then
        echo runs=yes
        # A service is reported as started just before its program runs.
        for _ in $(seq 50); do
            [ "$(cat "/proc/$pid/comm" 2>/dev/null || echo irqbalance)" = irqbalance ] && break
            sleep 0.1
        done
        tr '\0' ' ' < "/proc/$pid/cmdline" | grep -qF -- "$(bans $spared) " || spared=outdated
    fi
    echo "spares=$spared"
}

has_irqbalance() {
    command -v irqbalance > /dev/null && systemctl show --property=LoadState irqbalance.service | grep -q =loaded
}

bans() {
    for device; do queue_interrupts "$device"; done | while read -r irq _; do printf ' --banirq=%s' "$irq"; done
}

# Prints the number and the queue of each of a device's interrupts. The numbers may differ after a boot.
# Of gve's blocks, the lower half sends and the upper half receives, however many queues are in use.
queue_interrupts() {
    for irq in "/sys/class/net/$1/device/msi_irqs"/* "/sys/class/net/$1/device/../msi_irqs"/*; do
        printf '%s\n' "/proc/irq/${irq##*/}"/*/
    done |
        sed -nE -e 's,/mana_q,/mana_rxtx-,; s,-ntfy-(blk|block\.),-gve,; s,^/proc/irq/,,' \
            -e 's,^([0-9]+)/.*[-_](Tx-?Rx-|rxtx-|[rt]x-|fp-|input\.|output\.|comp|gve)([0-9]+)(@.*)?/$,\1 \2 \3,p' |
        awk '$2 == "gve" { irqs[$3] = $1; half += 0.5; next } { print $1, $2 $3 }
            END { for (n = 0; n < half; n++) print irqs[n], "tx-" n "\n" irqs[n + half], "rx-" n }'
}
""".replace("DROP_IN", _IRQBALANCE_DROP_IN)
_FUNCTIONS = {re.findall(r"(?m)^(\w+)\(\)", text)[0]: text for text in _LIBRARY.strip().split("\n\n")}


def script(lines: Iterable[str]) -> str:
    """With the functions that they need."""
    text = "".join(f"{line}\n" for line in lines)
    for name, function in _FUNCTIONS.items():
        if name in text.replace("$(", " ").split():
            text = f"{function}\n\n{text}"
    return f"{_PATH}\n{text}"
