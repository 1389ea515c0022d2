PYTHON ?= python3
BIN := .venv/bin
# A folder with weed, initdb and postgres. By default micromamba makes it.
SERVICES ?= .services/bin

.PHONY: install run test test-services lint bench

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/sparring train leduc --rounds 2 --set self_play.ticks_per_round=500

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# The tests that need SeaweedFS and PostgreSQL.
test-services: install $(SERVICES)/weed
	PATH="$(abspath $(SERVICES)):$$PATH" $(BIN)/pytest tests/team

.services/bin/weed:
	micromamba create --quiet --yes --prefix ./.services --channel conda-forge seaweedfs=4.18 postgresql=18

# mypy cannot follow the folder mapping in pyproject.toml, so it reads a tree of links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf .typing && mkdir -p .typing/sparring
	cd .typing/sparring && ln -s ../../sparring/* ../../flows ../../tasks ../../registry ../../infra .
	cd .typing && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache -p sparring

bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/search.py
	$(BIN)/python benchmarks/engine.py
	$(BIN)/python benchmarks/self_play.py
	$(BIN)/python benchmarks/gate.py
	$(BIN)/python benchmarks/parts.py
	$(BIN)/python benchmarks/ppo.py
