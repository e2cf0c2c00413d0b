# Tests on every system, and builds a wheel and a stand-alone program for each. A tag also drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  MACOSX_DEPLOYMENT_TARGET: "11.0"

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the tools
        run: |
          rustup toolchain install 1.95.0 --profile minimal
          rustup default 1.95.0
          python -m pip install -r .ci/requirements-release.txt
      - name: Test
        run: cargo test --workspace --locked --tests --no-fail-fast -- --include-ignored
      - name: Build
        run: .ci/build-release "$TARGET" dist
      - name: Try the wheel
        run: .ci/try-wheel python dist/*.whl
      - name: Try the program
        run: .ci/checksums "$PWD/target/$TARGET/release/segtools" >"$TARGET.txt"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.target }}
          path: dist
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: checksums-${{ matrix.target }}
          path: ${{ matrix.target }}.txt
          if-no-files-found: error

  same-bits:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: checksums-*
          merge-multiple: true
      - run: diff --from-file x86_64-unknown-linux-gnu.txt ./*.txt

  draft:
    if: github.ref_type == 'tag'
    needs: same-bits
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./* --draft --verify-tag --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
