# The system's Python may be too old, as on Ubuntu 22.04, so a newer one beside it is looked for.
PYTHON ?= $(shell for each in python3 python3.13 python3.12 python3.11; do $$each -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$each && exit; done; echo python3)
BIN := .venv/bin
# The tests' child processes start faster with cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run chat test slow lint eval chaos matrix forge machines machines-short real-agents bench peers

run: .venv/has-run
	@$(BIN)/sidegate

chat: .venv/has-run
	@$(BIN)/sidegate chat

# These start gateways, outside agents or other programs as processes, mount disks, or work with real git.
SLOW := tests/stories tests/chaos tests/agents tests/eval tests/forges \
	$(addprefix tests/gateway/,cli pulls tasks delivery/test_small_disk.py features/test_changes.py features/test_large_files.py) \
	$(wildcard $(patsubst %,tests/gateway/%.py,test_network test_registries agent/test_mcp_* people/test_unasked_reach)) \
	$(wildcard $(patsubst %,tests/core/test_%.py,sandbox_* git_* *_repositories cloning_here subfolders vetting snapshots mirror seam step_costs mcp screenshot)) \
	$(wildcard $(patsubst %,tests/core/engine/test_%.py,bash* job_restarts))
test: .venv/has-test
	$(BIN)/pytest -q -n auto --dist worksteal $(addprefix --ignore=,$(SLOW))

slow: .venv/has-test
	$(BIN)/pytest -q -n auto --dist worksteal $(SLOW)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	$(BIN)/deptry adapters core gateway

eval: .venv/has-run
	$(BIN)/python -m tests.eval $(ARGS)

KILLS ?= 1000
SEED ?= 1
JOBS ?= 2
chaos: .venv/has-run
	$(BIN)/python -m tests.chaos --kills $(KILLS) --seed $(SEED) --jobs $(JOBS)

# These are real Synapse, and matrix-js-sdk as the people, which needs Node 22 or later.
# `MATRIX_KILLS=10 CASES=story` is the short form.
MATRIX_DIR ?= build/matrix
MATRIX_KILLS ?= 100
CASES ?= story account
matrix: .venv/has-test $(MATRIX_DIR)/has-synapse $(MATRIX_DIR)/has-client
	MATRIX_DIR=$(MATRIX_DIR) MATRIX_KILLS=$(MATRIX_KILLS) $(BIN)/pytest -q -rP --show-capture=stdout \
		$(patsubst %,tests/synapse/%_cases.py,$(CASES) kill)

$(MATRIX_DIR)/has-synapse:
	$(PYTHON) -m venv $(@D)/synapse
	$(@D)/synapse/bin/pip install --quiet matrix-synapse==1.163.2
	@touch $@

$(MATRIX_DIR)/has-client:
	npm install --prefix $(@D)/client --no-package-lock --no-audit --no-fund --loglevel=error \
		matrix-js-sdk@43.0.0 @matrix-org/matrix-sdk-crypto-wasm@18.9.0
	@touch $@

# This is real Gitea, from conda-forge, and GitHub's description of its API, which its fake must match.
GITEA_DIR ?= build/gitea
OPENAPI_DIR ?= build/openapi
OPENAPI := $(OPENAPI_DIR)/package/generated/api.github.com.json
forge: .venv/has-test $(GITEA_DIR)/bin/gitea $(OPENAPI)
	GITEA_DIR=$(GITEA_DIR) GITHUB_OPENAPI=$(OPENAPI) $(BIN)/pytest -q tests/gitea/*_cases.py tests/forges/openapi_cases.py

$(GITEA_DIR)/bin/gitea:
	micromamba create --quiet --yes --prefix $(abspath $(GITEA_DIR)) --channel conda-forge gitea=1.25.5

$(OPENAPI):
	mkdir -p $(OPENAPI_DIR)
	cd $(OPENAPI_DIR) && tar xzf $$(npm pack --silent @octokit/openapi@24.0.0) package/generated/api.github.com.json

# These are real OpenSSH, Podman and a kubelet, in namespaces of their own. It needs root on Debian 12, and micromamba.
# `machines-short` builds no image and starts no kubelet.
MACHINES_DIR ?= build/machines
ISOLATED = MACHINES_DIR=$(MACHINES_DIR) $(BIN)/python -m tests.machines.isolation
machines: .venv/has-test
	tests/machines/install.sh $(MACHINES_DIR)
	$(ISOLATED) --online $(BIN)/python -m tests.machines.images workspace
	$(ISOLATED) --online $(BIN)/python -m tests.machines.images gateway
	$(ISOLATED) $(BIN)/pytest -q $(patsubst %,tests/machines/%_cases.py,contract life container image chat)
	$(ISOLATED) --kubelet $(BIN)/pytest -q $(patsubst %,tests/machines/%_cases.py,contract life pod)

machines-short: .venv/has-test
	tests/machines/install.sh $(MACHINES_DIR)
	$(ISOLATED) $(BIN)/pytest -q $(patsubst %,tests/machines/%_cases.py,contract chat)

# Real outside agents meet a scripted model here. It needs bubblewrap, and Node 22 or later.
real-agents: .venv/has-test $(GITEA_DIR)/bin/gitea
	GITEA_DIR=$(GITEA_DIR) tests/agents/real/run.sh $(ARGS)

bench: .venv/has-run
	$(BIN)/python -m tests.bench $(ARGS)

# What `make bench ARGS=--peers` compares with. AstrBot needs Python 3.12.
PEERS_PYTHON ?= python3.12
PEERS_DIR ?= build/peers
peers:
	$(PEERS_PYTHON) -m venv $(PEERS_DIR)/astrbot $(PEERS_DIR)/nanobot
	$(PEERS_DIR)/astrbot/bin/pip install --quiet astrbot==4.29.3
	$(PEERS_DIR)/nanobot/bin/pip install --quiet nanobot-ai==0.3.5 \
		'python-telegram-bot[socks,webhooks]<23' 'python-socks[asyncio]<3'

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sidegate needs Python 3.11 or later: see docs/getting-started.md")'
	$(PYTHON) -m venv .venv

.venv/has-run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/has-run
