---
# By card, the names that its driver gives its interrupts, in the order of their numbers, and the queue that each serves.
ena:
  ena-mgmnt@pci:0000:00:05.0:
  ens5-Tx-Rx-0: Tx-Rx-0
  ens5-Tx-Rx-1: Tx-Rx-1
gve:
  gve-ntfy-blk0@pci:0000:00:03.0: tx-0
  gve-ntfy-blk1@pci:0000:00:03.0: tx-1
  gve-ntfy-blk2@pci:0000:00:03.0: rx-0
  gve-ntfy-blk3@pci:0000:00:03.0: rx-1
  gve-mgmnt@pci:0000:00:03.0:
older gve:
  eth%d-ntfy-block.0: tx-0
  eth%d-ntfy-block.1: rx-0
  eth%d-mgmnt:
mana:
  mana_hwc@pci:7870:00:00.0:
  mana_q0@pci:7870:00:00.0: rxtx-0
  mana_q1@pci:7870:00:00.0: rxtx-1
older mana:
  mana_intr:
mana with interrupts that are numbered by their vector:
  mana_hwc@pci:7870:00:00.0:
  mana_msi1@pci:7870:00:00.0:
