PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
OLDEST ?= .venv/floors
WORKERS ?= 2

.PHONY: demo test test-oldest test-install lint bench

demo: $(INSTALLED)
	$(BIN)/python recipes/demo.py

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(WORKERS) $(ARGS)

# Exact pins, since a resolver asked for the lowest versions passes silently over a floor that cannot be installed.
test-oldest: $(OLDEST)/bin/uv
	$(OLDEST)/bin/python recipes/floors.py > $(OLDEST)/floors.txt
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST)/bin/python --requirements $(OLDEST)/floors.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest --numprocesses $(WORKERS) $(ARGS)

test-install:
	$(PYTHON) recipes/check_install.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python recipes/benchmarks/speed/run.py $(ARGS)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(OLDEST)/bin/uv:
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv
