---
namespace: hotpath
name: linux
version: 0.3.0
readme: README.md
authors:
  - hotpath.linux maintainers
description: Measure what CPU mitigations, syscall audit, seccomp and iptables cost an API server; keep only what pays.
license:
  - GPL-3.0-or-later
tags:
  - linux
  - performance
  - security
dependencies: {}
repository: ""
build_ignore:
  - ".*"
  - Makefile
  - hotpath-results
  - inventory
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
  - tools
  - tuning.yml
