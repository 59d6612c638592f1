# promptfoo itself against promptci, on the same configs. Needs what `make bench` needs, and has no network either.
.PHONY: test-promptfoo
test-promptfoo: $(READY) .bench/ready
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -q -m promptfoo tests/promptfoo'
