# What GitHub's machines can run without root. `.ci/run` adds Docker, ssh, the browser and a cluster.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        node: [20, 22, 24, 26]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes busybox fish libarchive-tools redis-server vim whiptail zsh
      - run: npm ci
      - run: npm run lint && npm run typecheck
      - run: bin/tagent doctor
      # With CI unset, a test whose program is missing is skipped with its reason.
      - if: runner.os == 'Linux'
        run: env -u CI npm test && env -u CI npm run test:slow -- --project long
      # /bin/bash is 3.2 there, and the tests name it by that path.
      - if: runner.os == 'macOS'
        run: npm run test:macos
