# docs/checks.md is made from the checks' docstrings, and a test fails when it is out of date.
.PHONY: docs-checks

docs-checks: $(READY)
	$(BIN)/python scripts/checks_page.py > docs/checks.md
