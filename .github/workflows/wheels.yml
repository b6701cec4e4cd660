# Builds and tests the wheels on each real system. pyproject.toml has cibuildwheel's settings.
name: Wheels

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheels:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Lend Go to the manylinux container, which sees this machine at /host
        if: runner.os == 'Linux'
        run: echo "CIBW_ENVIRONMENT_LINUX=PATH=/host$(go env GOROOT)/bin:\$PATH" >> "$GITHUB_ENV"
      - name: Build the wheels, and run the self-check on each Python
        run: pipx run cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v5
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl

      - name: Run the Go tests
        run: go test -short ./...
      - name: Run pytest on the wheel
        run: |
          wheels=(dist/*-abi3-*.whl)
          python -m pip install --prefer-binary "${wheels[0]}[test]"
          python -m pytest --numprocesses=auto --ignore=tests/torch tests
      - name: Run gokern.torch's tests
        if: matrix.runner != 'macos-15-intel' # for which PyTorch ended at 2.2
        run: |
          python -m pip install torch --index-url https://download.pytorch.org/whl/cpu
          python -m pytest tests/torch/test_{versions,autograd,tensor_add}.py
