name: Test

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # scripts/install-tools knows Debian's packages. On Ubuntu, Chromium is a snap.
    container:
      image: golang:1.26-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Prepare the container
        run: |
          git config --global --add safe.directory '*'
          apt-get update -qq
          apt-get install -qq -y bzip2
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      # Under CI a test fails if its server is missing. Several come from conda-forge, as Python does.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  # The job above runs these too, but on Debian and a newer Node.
  install:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          package-manager-cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: go -C test test -count=1 -timeout 15m ./release
