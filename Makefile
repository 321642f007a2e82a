VENV := target/venv
MAVEN = JAVA_HOME="$$(scripts/install-tools --jdk-home)" mvn --batch-mode --quiet --file cassandra/pom.xml
PYTHON_SOURCES = $(shell git ls-files '*.py' ':!tests' ':!*/test_*')

SOAK_ROUNDS ?= 30
SOAK_SEED ?= $(shell date +%s)

.PHONY: demo test lint soak examples tools test-tools

# Loads the sample into a local Cassandra, searches it through CQL, and ends.
demo: tools
	cargo run --locked -- demo

# Every check. The end-to-end tests start their own Cassandra nodes.
test: lint
	ulimit -n "$$(ulimit -Hn)" 2>/dev/null; cargo test --locked --workspace --no-fail-fast
	$(MAVEN) verify

lint: test-tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(MAVEN) test-compile
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy $(PYTHON_SOURCES)

# The fault tests, for much longer and with a new seed.
soak: tools
	SOAK_ROUNDS=$(SOAK_ROUNDS) SOAK_SEED=$(SOAK_SEED) cargo test --locked --test e2e -- --nocapture chaos::

# The recommender, which downloads an embedding model.
examples: test-tools
	cargo build --locked
	$(VENV)/bin/pip install --quiet --requirement examples/recommender/requirements.txt
	PATH="$(CURDIR)/target/debug:$$PATH" $(VENV)/bin/python examples/recommender/test_recommend.py

tools:
	@scripts/install-tools jdk maven c++

test-tools: $(VENV)/installed
	@scripts/install-tools jdk maven c++ chromium ps

$(VENV)/installed: tests/requirements.txt
	@scripts/install-tools python
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
