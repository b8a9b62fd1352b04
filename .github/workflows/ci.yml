name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian, whose packages .ci/run installs.
    container: golang:1.26-bookworm
    timeout-minutes: 45
    env:
      GOFLAGS: -buildvcs=false
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: |
            /go/pkg/mod
            ~/.cache/go-build
          key: go-${{ hashFiles('**/go.sum', '**/manifest.yaml', 'Makefile') }}
          restore-keys: go-
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/checkout@v4
        with:
          repository: open-telemetry/opentelemetry-helm-charts
          ref: dd5665c06f376c00a5e2147aa84b70c3d105ecfb
          path: .build/helm-charts
          sparse-checkout: charts/opentelemetry-collector
      - uses: actions/checkout@v4
        with:
          repository: open-telemetry/opentelemetry-operator
          ref: be8944414a876f17fcdeb5a59b86b8866fb5c88e
          path: .build/operator
          sparse-checkout: config/crd/bases
      - run: |
          export HELM_CHART=$PWD/.build/helm-charts/charts/opentelemetry-collector
          export OPERATOR_CRD=$PWD/.build/operator/config/crd/bases/opentelemetry.io_opentelemetrycollectors.yaml
          .ci/run
        shell: bash
