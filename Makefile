# Every target sets up what it needs. `make test` and `make demo` need only Python 3.11+, git and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: test demo lint lock test-live test-install

test: $(READY)
	$(BIN)/pytest -q -n auto

demo: $(READY)
	@$(BIN)/promptci demo

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: $(READY)
	$(BIN)/pytest -q -m live

test-install: $(READY)
	$(BIN)/pytest -q -m install

$(READY): pyproject.toml locks/dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --require-hashes --no-deps -r locks/dev.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Needs uv.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock:
	$(COMPILE) pyproject.toml --extra bedrock --extra vertex --extra sandbox -o locks/image.txt
	$(COMPILE) pyproject.toml --all-extras --group dev -o locks/dev.txt

include $(wildcard make/*.mk)
