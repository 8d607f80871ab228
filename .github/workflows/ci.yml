name: ci
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/attncheck/tidy
          key: checks-${{ github.sha }}
          restore-keys: checks-
      - run: .ci/run

  # A wheel needs a C library as new as the one that it was built with, so this takes the oldest.
  wheel:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: make wheel
      - uses: actions/upload-artifact@v4
        with: {name: wheel, path: dist/*.whl}

  install:
    needs: wheel
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
    # These images have no compiler.
    container: python:${{ matrix.python }}-slim
    steps:
      - uses: actions/download-artifact@v4
        with: {name: wheel}
      - run: pip install ./*.whl
      - run: attncheck run
