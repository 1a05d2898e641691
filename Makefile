PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

demo: install
	rm -rf runs/quickstart
	$(BIN)/autofs run recipes/quickstart.yaml --out runs/quickstart

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	@# Tests start hundreds of processes, each of which would compile the source where bytecode is not written.
	$(BIN)/python -m compileall -q autofs plugins
	$(BIN)/python -m pytest -n 2

include scripts/local-llm.mk
