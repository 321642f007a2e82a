VENV := target/venv
BENCH_VENV := target/vectordbbench-venv
MVN = JAVA_HOME="$$(docker/scripts/install-tools --jdk-home)" mvn --batch-mode --quiet
MAVEN = $(MVN) --file cassandra/pom.xml
PYTHON_SOURCES = $(shell git ls-files '*.py' ':!tests' ':!*/test_*')
BENCH_TEXT := --manifest-path benches/text/Cargo.toml
LOOM := --locked --package pilotfish-vector --no-default-features --features loom
DEMO := --locked --no-default-features --profile demo

FUZZ_SECONDS ?= 120
SOAK_ROUNDS ?= 30
SOAK_SEED ?= $(shell date +%s)

.PHONY: demo test lint test-arm test-ordering soak stress fuzz bench bench-large bench-text bench-freshness bench-disturbance examples dist vectordbbench test-vectordbbench tools test-tools

# Loads the sample into a local Cassandra, searches it through CQL, and ends.
# The pipe carries nothing. It has Maven download Cassandra while Cargo compiles, and lets Ctrl-C
# reach both. If the download fails, the demo tries again and says why.
demo:
	@docker/scripts/install-tools jdk maven cc
	MAVEN_OPTS="-XX:TieredStopAtLevel=1 $$MAVEN_OPTS" $(MAVEN) -Dmaven.main.skip -Dmaven.test.skip process-classes >/dev/null 2>&1 | \
		cargo build $(DEMO)
	cargo run --quiet $(DEMO) -- demo

# Every check. The end-to-end tests start their own Cassandra nodes.
test: lint test-ordering
	ulimit -n "$$(ulimit -Hn)" 2>/dev/null; cargo test --locked --workspace --no-fail-fast
	$(MAVEN) verify
	cd benches/vectordbbench && ../../$(VENV)/bin/python -m unittest tests/test_truth.py

lint: test-tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo clippy --locked --workspace --no-default-features --bins --examples -- --deny warnings
	cargo clippy $(LOOM) --tests -- --deny warnings
	cargo fmt $(BENCH_TEXT) --check
	cargo clippy --locked $(BENCH_TEXT) --target-dir target -- --deny warnings
	$(MAVEN) test-compile
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy $(PYTHON_SOURCES)

# The vector index's tests with the NEON kernels, under qemu, which does not show ARM's weaker memory ordering.
test-arm:
	tests/arm $(FLAGS)

# That ordering, by loom's model of it.
test-ordering:
	cargo test $(LOOM) --lib models::

# The fault tests, for much longer and with a new seed. A history has 1,000 operations and about 4 kills.
soak: tools
	SIMULATION_HISTORIES=1000 SIMULATION_SEED=$(SOAK_SEED) cargo test --locked --release --package pilotfish-actors -- \
		--nocapture any_history
	SOAK_ROUNDS=$(SOAK_ROUNDS) SOAK_SEED=$(SOAK_SEED) cargo test --locked --test e2e -- \
		--nocapture --test-threads 1 --include-ignored chaos:: cluster:: differential:: extremes:: replicas:: scylladb:: shards:: topology::
	$(MAVEN) --activate-profiles cluster verify

# Each kind of heavy use at two sizes, in about twenty minutes: make stress FLAGS='--cases tenants'
stress: tools $(VENV)/installed
	cargo build --locked --release
	$(VENV)/bin/python benches/stress/run.py $(FLAGS)

# Coverage-guided fuzzing of each parser, or of some: make fuzz TARGETS='request cql'
fuzz: tools
	tests/fuzz/run $(FUZZ_SECONDS) $(TARGETS)

# The index beside its peers, on the real data sets and on a million synthetic rows.
bench: tools
	benches/run.sh

bench-large: tools
	benches/run.sh large

# Keyword search beside Tantivy, on a file with a document on each line or on so many synthetic ones.
bench-text:
	cargo run --locked --release $(BENCH_TEXT) --target-dir target -- $(or $(DOCUMENTS),1000000)

# How soon a write is found, beside the scylla-cdc crate.
bench-freshness: tools
	cargo build --locked --release
	benches/freshness.sh

# What writes, builds and scans do to latency: make bench-disturbance DATASET=data/wordnet-384
bench-disturbance: tools
	cargo build --locked --release --workspace --bins --example bench_table
	benches/disturbance.sh "$(or $(DATASET),$(error give DATASET=FOLDER))"

# The recommender, which downloads an embedding model, and Spring AI.
examples: test-tools
	cargo build --locked
	$(VENV)/bin/pip install --quiet --requirement examples/recommender/requirements.txt
	PATH="$(CURDIR)/target/debug:$$PATH" $(VENV)/bin/python examples/recommender/test_recommend.py
	PATH="$(CURDIR)/target/debug:$$PATH" $(MVN) --file examples/spring-ai/pom.xml test

# A tarball for this machine, in target/dist.
dist: tools
	docker/scripts/dist

# VectorDBBench on a running `pilotfish dev`: make vectordbbench DATASET=data/wordnet-384 FLAGS='--cases int:1'
vectordbbench: $(BENCH_VENV)/installed
	$(BENCH_VENV)/bin/pilotfish-vdbbench run "$(or $(DATASET),$(error give DATASET=FOLDER))" $(FLAGS)

# Every case of that client on a small set. VectorDBBench is too large an install for `make test`.
test-vectordbbench: tools $(BENCH_VENV)/installed
	cargo build --locked
	PATH="$(CURDIR)/target/debug:$(CURDIR)/$(BENCH_VENV)/bin:$$PATH" \
		$(BENCH_VENV)/bin/python -m unittest discover benches/vectordbbench/tests

tools:
	@docker/scripts/install-tools jdk maven c++

test-tools: $(VENV)/installed
	@docker/scripts/install-tools jdk maven c++ chromium ps

$(VENV)/installed: tests/requirements.txt
	@docker/scripts/install-tools python
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

$(BENCH_VENV)/installed: benches/vectordbbench/pyproject.toml
	@docker/scripts/install-tools python
	python3 -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --editable './benches/vectordbbench[pgvector,redis]'
	touch $@
