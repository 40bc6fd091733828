PYTHON ?= python3
BIN := .venv/bin
CHECK_VERSION := -c 'import sys; sys.version_info >= (3, 14) or sys.exit("error: this needs Python 3.14 or later, not %d.%d; name one, as in: make PYTHON=python3.14" % sys.version_info[:2])'

.PHONY: train watch play test lint docs

train: .venv/installed
	$(BIN)/python -m evolution.train $(ARGS)

watch play: .venv/installed
	$(BIN)/python -m agents.$@ $(ARGS)

test: .venv/installed
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed
	$(BIN)/python -m pip install --quiet -e ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python -m pip install --quiet -e ".[docs]"
	$(BIN)/python -m tools.api_reference build/api

# An environment whose Python is missing or too old is replaced. Any other keeps its packages.
.venv/installed: pyproject.toml
	@$(BIN)/python $(CHECK_VERSION) 2>/dev/null || { $(PYTHON) $(CHECK_VERSION) && $(PYTHON) -m venv --clear .venv; }
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@
