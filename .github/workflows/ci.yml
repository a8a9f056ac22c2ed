name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  check:
    name: ci/${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        script: [test, lint]
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: ci/${{ matrix.script }}

  systems:
    name: tests on ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025, ubuntu-24.04-arm]
    defaults:
      run:
        shell: bash
    steps:
      # Some tests compare the manual with the code, byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # The prover's verdict is the same everywhere, and the command needs x86-64 Linux.
      - run: cargo test --locked --workspace --no-fail-fast --exclude ctlpool-proofs --exclude cargo-ctlpool

  deep:
    name: ci/deep ${{ matrix.stage }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stage: [explorer, harnesses, command, crates, proof, soak, jdk, fuzz, mutants, cross, msrv, install]
        include:
          - { stage: bench, packages: libuv1-dev libglib2.0-dev }
          - { stage: c-install, packages: cmake }
          - { stage: firmware, packages: gcc-arm-none-eabi libnewlib-dev qemu-system-arm }
          - { stage: aarch64, packages: gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user }
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: matrix.stage == 'jdk' || matrix.stage == 'bench'
        uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "21"
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends ${{ matrix.packages }}
      - if: matrix.stage == 'c-install'
        run: cargo install --locked cargo-c@0.10.19
      - run: ci/deep ${{ matrix.stage }}
