# Both actions under act, against a Gitea that FORGE_URL and FORGE_TOKEN name. The tests make repos there, and delete them.
ACT ?= act

.PHONY: test-forge
test-forge: $(READY)
	$(CONTAINER_BUILD)
	ACT='$(ACT)' IMAGE=$(IMAGE) $(BIN)/pytest -q -m forge
