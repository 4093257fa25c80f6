"""Real test hosts, built from Debian packages: two systemd containers and a QEMU machine."""
