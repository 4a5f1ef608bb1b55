PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
LOWEST := contracts download read results saved snakemake_api
export PATH := $(BIN):$(PATH)

.PHONY: run test test-lowest test-cluster bench reproduce docs

run: .venv/base
	$(BIN)/pictolex run

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --dist loadfile

# The oldest version of each dependency that pyproject.toml admits, in an environment of its own.
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	$(PYTHON) tests/lowest.py > .venv/lowest/pins.txt
	.venv/lowest/bin/pip install --quiet --constraint .venv/lowest/pins.txt --editable . openpyxl pillow-heif pytest pytest-xdist
	.venv/lowest/bin/pytest -n auto --dist loadfile $(addprefix tests/test_,$(addsuffix .py,$(LOWEST)))

# These tests mostly wait for Slurm, so more run at once than there are cores.
test-cluster: .venv/test
	tests/slurm.sh pytest tests/test_cluster.py -m cluster -n 4 -k "$(ONLY)"

bench: .venv/bench
	$(BIN)/python -m benchmarks "$(PICTOLEX_DATA)" $(ONLY)

reproduce: .venv/base
	$(BIN)/python -m benchmarks.reproduction --run "$(PICTOLEX_DATA)"

docs: .venv/base
	$(BIN)/python docs/generate.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q workflow_scripts
	touch $@

.venv/test .venv/peers .venv/bench: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	$(BIN)/python -m compileall -q workflow_scripts
	touch $@
