# Each target builds what it needs in .venv, from the versions pinned in .ci/constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint .ci/constraints.txt

# Modules are compiled as they are first imported, which is far quicker than compiling them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: quick test

quick: .venv/installed
	$(BIN)/python launch.py --config=configs/e10.py:quick

test: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-test: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[test]'
	touch .venv/installed $@
