PYTHON ?= python3
BIN := .venv/bin

.PHONY: run chat test lint eval chaos bench peers

run: .venv/has-run
	@$(BIN)/sidegate

chat: .venv/has-run
	@$(BIN)/sidegate chat

test: .venv/has-test
	$(BIN)/pytest -q -n auto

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
chaos: .venv/has-run
	$(BIN)/python -m tests.chaos --kills $(KILLS) --seed $(SEED)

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
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sidegate needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/has-run
