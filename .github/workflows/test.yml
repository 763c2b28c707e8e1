# The linters, and the tests that need nothing but Rust. `.ci/run` has the rest.
name: test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  quick:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - run: cargo fmt --all --check
      - run: cargo clippy --workspace --all-targets --all-features --locked -- --deny warnings
      - run: scripts/test --quick
