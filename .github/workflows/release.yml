# Builds a wheel and an archive for each platform from a tag such as v0.1.0, and attaches them to its release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The checks want root on Debian, and start an engine and a cluster of their own.
    container:
      image: rust:1.95-bookworm
      options: --privileged --volume /var/lib/docker
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory '*' && .ci/release

  linux:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: x86_64}
          - {runner: ubuntu-24.04-arm, arch: aarch64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build a static relay, for the Mac of this architecture
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          cargo rustc --profile dist --locked --package pickrate-relay --bin standalone-relay --features standalone \
            --target-dir "$RUNNER_TEMP/relay" -- -C target-feature=+crt-static
      - uses: actions/upload-artifact@v7
        with:
          name: relay-${{ matrix.arch }}
          path: ${{ runner.temp }}/relay/dist/standalone-relay
      # An executable needs a glibc as new as its builder's, so it is built in a container with an old one.
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: 2_28
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          args: --profile dist --out wheels
      - run: scripts/archive wheels/*.whl pickrate-${{ matrix.arch }}-linux.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: release-linux-${{ matrix.arch }}
          path: |
            wheels/*.whl
            pickrate-*.tar.gz

  mac:
    needs: linux
    strategy:
      matrix:
        include:
          - {runner: macos-15-intel, arch: x86_64}
          - {runner: macos-15, arch: aarch64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: relay-${{ matrix.arch }}
          path: target/relay
      # maturin installs what it finds in pickrate.data/scripts beside the executable.
      - name: Take the Linux relay in place of the Mac's own
        run: |
          mkdir -p pickrate.data/scripts
          install -m 755 target/relay/standalone-relay pickrate.data/scripts/pickrate-relay
          printf 'targets = [{name = "pickrate"}]\n' >>pyproject.toml
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          args: --profile dist --out wheels
      - run: scripts/archive wheels/*.whl pickrate-${{ matrix.arch }}-macos.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: release-macos-${{ matrix.arch }}
          path: |
            wheels/*.whl
            pickrate-*.tar.gz

  publish:
    needs: [checks, linux, mac]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mv wheels/*.whl .
          sha256sum pickrate-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes pickrate-* SHA256SUMS
