PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
OLDEST := .venv/oldest

.PHONY: demo test test-oldest test-install lint bench

demo: $(INSTALLED)
	$(BIN)/python recipes/demo.py

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

# The oldest transformers that pyproject.toml admits, laid over the environment.
test-oldest: $(INSTALLED) $(OLDEST)
	PYTHONPATH=$(CURDIR)/$(OLDEST) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 $(BIN)/pytest -p xdist --numprocesses 2 $(ARGS)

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

$(OLDEST): | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $@ transformers==5.17.0 huggingface_hub==1.31.0 tokenizers==0.23.1
