# Each target does its own set-up. Those that start lab hosts need root, on Debian or Ubuntu for x86-64.
SHELL := bash
.SHELLFLAGS := -o pipefail -c
PYTHON ?= python3
VENV := .venv/complete
COLLECTION := .cache/collections/ansible_collections/hotpath/linux
LAB_PACKAGES := debian-archive-keyring e2fsprogs iproute2 mmdebstrap netcat-openbsd openssh-client ovmf \
	qemu-system-x86 qemu-utils systemd-container
ARM64_PACKAGES := qemu-efi-aarch64 qemu-system-arm qemu-user-static
LAB := .venv/bin/python -m tests.lab
LAB_NAME := $(or $(HOTPATH_LAB),lab)
# The suites of tests/integration, by the kind of lab that they need. The longest come first.
CONTAINER_SUITES := test-tuning test-firewall test-docker test-compose test-forwarding test-managers test-walk \
	test-podman test-network test-outsider test-upgrade test-walkthrough test-examples test-load test-loaders
VULNERABLE_SUITES := test-prices test-reboots test-examples-vm test-profile test-forecast-vm
PLAIN_VM_SUITES := test-audit test-firewall-vm test-managers-vm
VM_SUITES := $(VULNERABLE_SUITES) $(PLAIN_VM_SUITES) test-uefi test-network-vm test-images test-selinux \
	test-arm64 test-scanner-vm
OTHER_LAB_SUITES := test-live test-older test-fleet test-day-two test-forecast test-scanner
LAB_SUITES := test-behaviour $(OTHER_LAB_SUITES) $(CONTAINER_SUITES) $(VM_SUITES)
LONG_WITHOUT_VM := $(OTHER_LAB_SUITES) $(CONTAINER_SUITES) test-translation test-ansible-units test-oldest-python test-browser
# What `make test` takes from the long suites: a lock-out, a resumed tuning, a kill sweep and draining.
ESSENTIAL_ON_CONTAINER := \
	tests/integration/firewall/test_lock_out.py::test_losing_the_nat_that_ssh_comes_through_is_reverted \
	tests/integration/tuning/test_interruptions.py::test_a_killed_tuning_resumes
ESSENTIAL_ON_FLEET := \
	tests/integration/fleet/test_faults.py::test_seccomp_survives_a_kill_at_every_step \
	tests/integration/fleet/test_roll_out.py::test_the_third_of_five_fails_its_health_check_and_is_undone_and_the_rest_are_untouched
# Runs two targets at a time, since one keeps about one core busy. With the set-up done, they start in the order given.
SIDE_BY_SIDE := $(MAKE) --jobs=2 --output-sync=line --keep-going --no-print-directory \
	$(addprefix --assume-old=,tools lab-tools arm64-tools interpreters browser)
# In a recipe, this gives the target a lab of its own, and removes the hosts afterwards.
IN_OWN_LAB = HOTPATH_LAB=$(LAB_NAME).$(subst -,.,$(@:test-%=%)) $(LAB) guard
# Installs those packages, unless all are there.
install = test "$$(dpkg-query -W -f '$${Status}\n' $1 2>/dev/null | grep -c 'ok installed')" = $(words $1) \
	|| { apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $1; }

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.cache/collections

.PHONY: demo demo-live demo-vm picture test test-fast test-long test-container test-vm test-essential vm-suites list-long
.PHONY: $(LAB_SUITES) $(LONG_WITHOUT_VM)
.PHONY: benchmark-compiler benchmark-demo benchmark-firewall benchmark-fleet benchmark-precision benchmark-tuning benchmark-verdicts
.PHONY: benchmark-crossover benchmark-forecast benchmark-live benchmark-roll-out
.PHONY: generate lint sanity unit tools lab-tools arm64-tools lab-down browser interpreters

demo: lab-tools
	@$(LAB) demo container

demo-live: lab-tools
	@$(LAB) demo live

demo-vm: lab-tools
	@$(LAB) demo vm

picture: browser demo
	.venv/bin/python tests/browser/picture.py

test: lab-tools
	+$(SIDE_BY_SIDE) test-vm lint unit sanity test-behaviour test-essential test-container

test-fast: lint unit

generate: tools
	.venv/bin/python -m tools.generate

lint: tools
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/ansible-lint --offline </dev/null
	.venv/bin/pytest tests/packaging

sanity: tools
	.venv/bin/python -m tests.run_ansible_test sanity

unit: tools
	.venv/bin/pytest tests/unit

test-ansible-units: tools
	.venv/bin/python -m tests.run_ansible_test units --num-workers 1

test-long: lab-tools arm64-tools interpreters browser
	+$(SIDE_BY_SIDE) vm-suites $(LONG_WITHOUT_VM)

# One virtual machine at a time.
vm-suites:
	$(MAKE) --jobs=1 $(VM_SUITES)

list-long:
	@echo $(VM_SUITES) $(LONG_WITHOUT_VM)

test-container test-vm: test-%: lab-tools
	$(IN_OWN_LAB) molecule test --scenario-name $(subst container,default,$*) 2>&1 | tee -i .cache/molecule-$*.log
	@# Molecule calls both of these a success.
	@! grep -E 'no tests found|Missing playbook' .cache/molecule-$*.log

test-behaviour $(CONTAINER_SUITES): KIND := container
$(PLAIN_VM_SUITES): KIND := vm
$(VULNERABLE_SUITES): KIND := vulnerable
test-uefi: KIND := uefi
test-network-vm test-images: KIND := network
test-fleet test-day-two: KIND := fleet
test-forecast: KIND := twins
test-live: KIND := live
test-older: KIND := debian11
test-selinux: KIND := selinux
test-arm64: KIND := arm64
test-scanner: KIND := scanned
test-scanner-vm: KIND := scanned-vm
$(LAB_SUITES): test-%: lab-tools
	$(IN_OWN_LAB) sh -c '$(LAB) up $(KIND) && pytest tests/integration/$(subst -,_,$*)'

test-essential: lab-tools
	$(IN_OWN_LAB) sh -c '$(LAB) up container && pytest $(ESSENTIAL_ON_CONTAINER)'
	$(IN_OWN_LAB) sh -c '$(LAB) up fleet && pytest $(ESSENTIAL_ON_FLEET)'

test-outsider: interpreters

test-arm64: arm64-tools

test-oldest-python: tools
	.venv/bin/python -m tests.oldest_python

interpreters: tools
	.venv/bin/python -m tests.support.interpreters

test-browser: browser
	.venv/bin/pytest tests/browser

browser: tools
	@command -v chromium >/dev/null \
		|| { apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core; }

test-translation: export HOTPATH_RULESETS ?= 150
test-translation: lab-tools
	$(IN_OWN_LAB) sh -c '$(LAB) up container && pytest tests/integration/behaviour/test_translation.py tests/translation'

benchmark-compiler: tools
	@.venv/bin/python -m tests.benchmarks.compile

benchmark-crossover: tools
	@.venv/bin/python -m tests.benchmarks.crossover

benchmark-demo: lab-tools
	@.venv/bin/python -m tests.benchmarks.demo

benchmark-firewall: lab-tools
	@.venv/bin/python -m tests.benchmarks.throughput

benchmark-fleet: lab-tools
	@.venv/bin/python -m tests.benchmarks.fleet

benchmark-forecast: lab-tools
	@.venv/bin/python -m tests.benchmarks.forecast

benchmark-live: lab-tools
	@.venv/bin/python -m tests.benchmarks.live

benchmark-precision: lab-tools
	@.venv/bin/python -m tests.benchmarks.precision

benchmark-roll-out: lab-tools
	@.venv/bin/python -m tests.benchmarks.roll_out

benchmark-tuning: lab-tools
	@.venv/bin/python -m tests.benchmarks.tuning

benchmark-verdicts: tools
	@.venv/bin/python -m tests.benchmarks.verdicts

lab-down: tools
	$(LAB) down
	$(foreach lab,$(wildcard /run/hotpath-$(LAB_NAME).*),HOTPATH_LAB=$(lab:/run/hotpath-%=%) $(LAB) down &&) true

tools: $(VENV)
	@mkdir -p $(dir $(COLLECTION))
	@ln -sfn ../../../.. $(COLLECTION)

lab-tools: tools
	@test "$$(id -u)" = 0 || { echo "The lab needs root. Run this with sudo." >&2; exit 1; }
	@$(call install,$(LAB_PACKAGES))

arm64-tools: lab-tools
	@$(call install,$(ARM64_PACKAGES))

$(VENV): requirements-dev.txt tests/unit/requirements.txt
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { apt-get update -qq; apt-get install -y -qq python3-venv; }
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement requirements-dev.txt
	@touch $@
