# docs/checks.md is made from the checks' docstrings, and a test fails when it is out of date.
.PHONY: docs-checks

docs-checks: $(READY)
	$(BIN)/python tools/checks_page.py > docs/checks.md
