# Every target sets up what it needs. `make test` and `make demo` need only Python 3.11+, git and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: test demo record-demo docs lint lock test-live test-hosted test-install test-newest

test: $(READY)
	$(BIN)/pytest -q -n auto

demo: $(READY)
	@$(BIN)/promptci demo

# Needs the server that OLLAMA_HOST names. Run it when the demo's requests or the recording's format change.
record-demo: $(READY)
	rm -f promptci/data/demo/answers.jsonl
	$(BIN)/promptci demo --record promptci/data/demo/answers.jsonl

# Tests fail while any of these is out of date.
docs: $(READY)
	$(BIN)/python tools/checks_page.py > docs/checks.md
	$(BIN)/python tools/commands_page.py
	$(BIN)/python tools/native_action.py > native/action.yml
	$(BIN)/python -m promptci.suites.editor schemas

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: $(READY)
	$(BIN)/pytest -q -m live

test-hosted: $(READY)
	$(BIN)/pytest -q -m hosted

test-install: $(READY)
	$(BIN)/pytest -q -m install

# The newest versions that pyproject.toml allows, in place of the lock.
test-newest:
	$(PYTHON) -m venv --clear --upgrade-deps .venv-newest
	.venv-newest/bin/pip install --quiet --group dev --editable '.[bedrock,sandbox,serve,vertex]'
	.venv-newest/bin/pytest -q -n auto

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
	$(COMPILE) --group browser -c locks/dev.txt -o locks/browser.txt

include $(wildcard make/*.mk)
