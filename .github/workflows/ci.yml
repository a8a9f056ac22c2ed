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

jobs:
  check:
    name: ci/${{ matrix.script }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        script: [test, lint]
    steps:
      - uses: actions/checkout@v4
      - run: ci/${{ matrix.script }}

  deep:
    name: ci/deep ${{ matrix.stage }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stage: [explorer, harnesses, proof, soak, jdk, fuzz, sanitize, mutants, cross, msrv, install, bench]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "21"
      - run: ci/deep ${{ matrix.stage }}
