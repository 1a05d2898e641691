PYTHON ?= python3
BIN := .venv/bin
DEMO_PACKAGES := --quiet -c constraints.txt -r .venv/demo-requirements.txt

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

# uv is quicker. It does not read pip's settings, such as a mirror, so pip takes over if it fails.
.venv/demo-installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python scripts/demo_requirements.py > .venv/demo-requirements.txt
	$(BIN)/python -m pip install --quiet -c constraints.txt uv
	$(BIN)/uv pip install --python $(BIN)/python $(DEMO_PACKAGES) || $(BIN)/python -m pip install $(DEMO_PACKAGES)
	$(BIN)/python -m pip install --quiet --no-deps -e .
	touch $@

demo: .venv/demo-installed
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
