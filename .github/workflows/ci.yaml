name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # The oldest that Cargo.toml allows. A newer clippy would bring new warnings.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
          cache: maven
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make test

  arm:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - uses: Swatinem/rust-cache@v2
      - run: cargo clippy --locked --package pilotfish-vector --all-targets -- --deny warnings
      - run: cargo test --locked --package pilotfish-vector --package pilotfish-store --package pilotfish-text
        env:
          PILOTFISH_KERNELS: neon

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: ${{ env.RUSTUP_TOOLCHAIN }}
      - name: Check the alert rules
        run: >-
          docker compose --file docker/cassandra.yaml run --rm --entrypoint promtool
          prometheus test rules /etc/prometheus/alerts.test.yaml
      - run: make demo
      - run: make dist
      - name: Run the demo from the tarball
        working-directory: ${{ runner.temp }}
        run: |
          tar --extract --strip-components 1 --file "$GITHUB_WORKSPACE"/target/dist/*.tar.gz
          bin/pilotfish demo
      - name: Start the containers
        run: |
          docker compose --file docker/scylladb.yaml config --quiet
          docker compose --file docker/cassandra.yaml up --build --wait
