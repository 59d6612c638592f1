# Needs Linux, iproute2 and Node 22.22+. The tools run with loopback as their only network, because
# promptfoo reports home even with its telemetry off. Choose workloads with `make bench WORKLOADS=AC`.
.PHONY: bench
bench: $(READY) .bench/ready
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.peers $(WORKLOADS)'

.PHONY: bench-dollars
bench-dollars: $(READY) .bench/ready
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/python -m benchmarks.dollars'

# With Python 3.12+, for the sandbox: `make bench-wide PYTHON=python3.13 VENV=.venv-sandbox`.
.PHONY: bench-wide
bench-wide: $(READY)
	$(BIN)/python -m benchmarks.wide $(FEATURES)

.bench/ready:
	$(PYTHON) -m venv .bench/venv
	.bench/venv/bin/pip install --quiet pydantic-evals==2.85.0 'openai[aiohttp]==3.77.0'
	npm install --prefix .bench --no-audit --no-fund --no-package-lock promptfoo@0.126.0
	touch $@
