# Builds the Linux executables for a tag such as v0.1.0, and attaches them to its release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The executable needs a glibc as new as its builder's, so these are the oldest that there are.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, and run the demo
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --package pickrate
          target/release/pickrate demo
          tar --create --gzip --file "pickrate-$(uname -m)-linux.tar.gz" LICENSE --directory target/release pickrate
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: pickrate-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum pickrate-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes pickrate-*.tar.gz SHA256SUMS
