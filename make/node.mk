# Node programs behind the gateway. Needs Node and npm; the tests install their own packages.
.PHONY: test-node

test-node: $(READY)
	$(BIN)/pytest -q -m node tests/targets
