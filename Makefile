# `make demo` and `make test` install what they need first, on Debian 12 or Ubuntu 24.04.
# The tests also need Node.js 20.19 or later, which neither packages.

PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

SERVER_PACKAGES := orthanc orthanc-dicomweb orthanc-gdcm orthanc-python
TEST_PACKAGES := chromium dcmtk dicom3tools poppler-utils
VENV_PACKAGE := $(shell $(PYTHON) -c 'import ensurepip' 2>/dev/null || echo python3-venv)

absent = $(strip $(foreach package,$(1),$(if $(filter installed,$(shell \
	dpkg-query -W -f='$${db:Status-Status}' $(package) 2>/dev/null)),,$(package))))

# Debian starts an Orthanc of its own on installing it, which would take our port and open 4242.
STOP_ORTHANC := $(if $(wildcard /run/systemd/system), \
	systemctl disable --now orthanc,invoke-rc.d --quiet orthanc stop || true)
define apt_install
	$(SUDO) apt-get update -qq
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $(1)
	$(if $(filter orthanc,$(1)),$(SUDO) $(STOP_ORTHANC))
endef
require = $(if $(call absent,$(1)),$(call apt_install,$(call absent,$(1))))

.PHONY: demo test benchmarks lint setup test-setup server-packages test-packages
.NOTPARALLEL:

demo: setup
	exec $(BIN)/atrio up --demo $(ARGS)

# One thread each, or the workers' idle threads would spin on each other's cores.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) --durations 15 $(ARGS)

benchmarks: test-setup
	$(BIN)/python -m benchmarks $(ARGS)

lint: test-setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	node_modules/.bin/eslint .
	$(BIN)/mypy

setup: server-packages .venv/installed
	$(BIN)/python -m atrio_app.viewer.ohif

test-setup: node_modules/installed setup test-packages

server-packages:
	$(call require,$(SERVER_PACKAGES) $(VENV_PACKAGE))

test-packages:
	$(call require,$(TEST_PACKAGES))

# torch is named on the command line, or pip may swap a CPU build for one with CUDA.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' \
		|| { echo "MONAI Label needs Python 3.11 or 3.12: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0 --editable '.[server,dev]'
	touch $@

node_modules/installed: package.json package-lock.json
	@printf 'v20.19\n%s\n' "$$(node --version)" | sort --version-sort --check=quiet \
		|| { echo "The tests need Node.js 20.19 or later, with npm (https://nodejs.org)." \
			"Debian 12's is too old."; exit 1; }
	npm ci --no-audit --no-fund
	touch $@
