# The tests of `python_exec`, in an environment of their own, because the sandbox needs Python 3.12+.
SANDBOX_VENV ?= .venv-sandbox
SANDBOX_CANDIDATES = $(PYTHON) python3.14 python3.13 python3.12 $(wildcard $(HOME)/.pyenv/versions/3.1[2-9]*/bin/python3)
SANDBOX_PYTHON ?= $(shell for python in $(SANDBOX_CANDIDATES); do \
	$$python -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$python && break; done)

.PHONY: test-sandbox

test-sandbox:
	@test -n "$(SANDBOX_PYTHON)" || { echo "No Python 3.12+ was found: set SANDBOX_PYTHON to one." >&2; exit 2; }
	$(MAKE) $(SANDBOX_VENV)/.ready VENV=$(SANDBOX_VENV) PYTHON=$(SANDBOX_PYTHON)
	$(SANDBOX_VENV)/bin/pytest -q -m sandbox
