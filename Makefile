PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test lint lock

demo: $(READY)
	$(BIN)/python examples/cancer.py amber-runs/cancer.csv
	$(BIN)/amber run amber-runs/cancer.csv --target diagnosis

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv. Run it after changing the requirements in setup.cfg.
lock:
	uv pip compile setup.cfg --extra dev --universal --python-version 3.11 --no-header --no-annotate -q -o constraints.txt

$(READY): setup.cfg constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "AMBER needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	@echo "Installing the pinned dependencies. The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
