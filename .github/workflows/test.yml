name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # These runners have Docker, so the emulators run in containers.
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        node: ["20.19", "22", "24"]
    env:
      # The public data sets are not in the repository.
      LAKESINK_NO_SHARED_DATA: "true"
    steps:
      - uses: actions/checkout@v4
        with:
          # Tests read the released commit from git.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm test
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run test:package
        env:
          LAKESINK_TEST_NODES: ${{ matrix.node }}
