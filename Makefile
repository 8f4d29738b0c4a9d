PYTHON ?= python3
S ?= default

export PATH := $(CURDIR)/.venv/bin:$(PATH)
export ANSIBLE_CONFIG := $(CURDIR)/ansible.cfg
export MOLECULE_GLOB := tests/molecule/*/molecule.yml
LAB := .venv/bin/python -m tests.lab

.PHONY: setup demo demo-down test lint unit package scenario bench
.NOTPARALLEL:

setup: .venv/installed

.venv/installed: requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON.")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { apt-get update && apt-get install --yes python3-venv; }
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement requirements-dev.txt
	@touch $@

demo: setup
	$(LAB) demo-prepare
	.venv/bin/ansible-playbook --inventory inventories/local site.yml

demo-down: setup
	.venv/bin/ansible-playbook --inventory inventories/local playbooks/destroy.yml --extra-vars confirm=demo
	rm -f inventories/local/group_vars/all/stand-in.yml
	$(LAB) leftovers

test: lint unit scenario

lint: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check --quiet
	.venv/bin/mypy
	.venv/bin/ansible-lint

unit: setup
	.venv/bin/pytest --quiet

# Installs its own pinned tools in ~/.cache/slipway.
package: setup
	.venv/bin/pytest --quiet tests/package

bench: setup
	.venv/bin/python -m tests.bench $(ROWS)

# A scenario that needs more than machines fetches it with a script named `prepare`, while there is still a way out,
# and starts it with one named `run`.
scenario: setup
	$(wildcard tests/molecule/$(S)/prepare)
	$(LAB) run -- $(wildcard tests/molecule/$(S)/run) .venv/bin/molecule test --scenario-name $(S)
