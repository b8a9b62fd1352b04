# Needs only Go and make. Everything that is built goes under .build/ and dist/.

GOLANGCI_LINT_VERSION := v2.15.0
ACTIONLINT_VERSION    := v1.7.12

BIN             := $(CURDIR)/.build/bin
COLLECTOR       := .build/collector/otelcol-adaptive
BENCH_COLLECTOR := .build/bench/otelcol-bench
BENCH_CONTRIB   := .build/bench-contrib/otelcol-bench-contrib
MODULES         := . cmd/tailsample test bench
VERSION         := $(shell sed -n 's/^  version: //p' collector/manifest.yaml)
VERSIONED_FILES := $(wildcard examples/kubernetes/*/*.yaml cmd/tailsample/convert/testdata/*.converted.yaml) \
                   cmd/tailsample/convert/image.go docs/deployment.md
MDATAGEN_OUTPUT := documentation.md README.md generated_*_test.go internal/metadata/* internal/metadatatest/*
GENERATED_FILES := $(VERSIONED_FILES) $(MDATAGEN_OUTPUT) $(MDATAGEN_OUTPUT:%=otlpsamplingreceiver/%)
PLATFORM        := $(shell go env GOOS)_$(shell go env GOARCH)
# What the image and a release are built for.
PLATFORMS       := linux_amd64 linux_arm64

# $(call full_collector,linux_arm64) is the shipped Collector for a platform, and $(call go_platform,linux_arm64) makes Go build for it.
full_collector = $(1:%=.build/full/%/otelcol-adaptive)
go_platform    = GOOS=$(word 1,$(subst _, ,$1)) GOARCH=$(word 2,$(subst _, ,$1))

export ADAPTIVE_COLLECTOR := $(CURDIR)/$(COLLECTOR)
# Seeds the property tests; 0 draws a new seed on each run.
export RAPID_SEED ?= 1
# The race detector makes CPU-bound tests six to ten times slower. CONTRIBUTING.md says which tests run without it.
SIMULATION_PATTERN  := (Simulation|Accuracy)_
SIMULATION_PACKAGES  = $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=.build '^func Test[[:alnum:]]*$(SIMULATION_PATTERN)' .)))
SEQUENTIAL_PACKAGES := ./cmd/tailsample/convert ./bench/equivalence
BLACK_BOX_PACKAGES  := ./test/e2e ./test/deploy ./test/monitoring ./test/replay
RACE_PACKAGES        = $(filter-out $(shell go list $(SEQUENTIAL_PACKAGES) $(BLACK_BOX_PACKAGES)),$(shell go list $(MODULES:%=./%/...)))
# `make lint` runs vet's analyzers. Most parallel tests wait in real time, so -parallel exceeds the number of cores.
GO_TEST             := go test -count=1 -vet=off -parallel 12
# Two passes run at a time. Those that wait in real time are first, so that they overlap with the CPU-bound ones.
TEST_PASSES         := test-black-box test-race test-pooling test-simulations test-sequential

.DELETE_ON_ERROR:
.PRECIOUS: $(call full_collector,%)
.PHONY: help collector collector-full demo demo-fleet test $(TEST_PASSES) soak lint generate check-generated
.PHONY: bench bench-contrib bench-collector dist image release version clean FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

collector: $(COLLECTOR) ## Build .build/collector/otelcol-adaptive, with the components that the examples use

collector-full: $(call full_collector,$(PLATFORM)) ## Build the Collector that is shipped, with every component
	@echo "Built $<"

demo: $(COLLECTOR) ## Sample generated traffic, or TRACES=file, and print what came out
	@go run ./test/demo -traces "$$TRACES"

demo-fleet: $(COLLECTOR) ## The same with three Collectors and a local Valkey or Redis
	@go run ./test/demo -fleet -traces "$$TRACES"

test: $(COLLECTOR) ## Run every test, most with the race detector
	@command -v valkey-server >/dev/null || command -v redis-server >/dev/null || \
		echo "Neither valkey-server nor redis-server is on PATH: the fleet tests will be skipped."
	@$(MAKE) --no-print-directory --keep-going --jobs=2 --assume-old=$(COLLECTOR) $(TEST_PASSES)

test-black-box: $(COLLECTOR)
	$(GO_TEST) $(BLACK_BOX_PACKAGES)

# Most tests have small heaps, which the default GOGC collects very often. The other passes keep the default.
test-race test-simulations test-sequential: GO_TEST := GOGC=400 $(GO_TEST)

# By default, the race detector sleeps for 1 s when a test binary exits.
test-race: $(COLLECTOR)
	@GORACE=atexit_sleep_ms=0 $(GO_TEST) -race -skip '$(SIMULATION_PATTERN)' $(RACE_PACKAGES)

test-pooling:
	$(GO_TEST) -short . ./integration -feature-gates=pdata.useProtoPooling

test-simulations:
	nice env $(GO_TEST) -run '$(SIMULATION_PATTERN)' $(SIMULATION_PACKAGES)

test-sequential:
	nice env $(GO_TEST) $(SEQUENTIAL_PACKAGES)

soak: $(COLLECTOR) ## Run the long fault and load test
	go test ./test/e2e -run Soak -soak -v -timeout 90m

lint: $(BIN)/golangci-lint $(BIN)/actionlint ## Type-check and lint all code, tests included, and the workflows
	@set -e; for module in $(MODULES); do (set -x; cd $$module && $(BIN)/golangci-lint run ./...); done
	cd collector/image && GOWORK=off $(BIN)/golangci-lint run ./...
	$(BIN)/actionlint .github/workflows/*.yml

# mdatagen names the package after its directory, and a checkout may have any name.
generate: $(BIN)/mdatagen ## Regenerate what derives from metadata.yaml, and copy the version
	link=$$(mktemp -d)/adaptivetailsamplingprocessor && ln -s "$(CURDIR)" $$link && \
		trap 'rm $$link && rmdir $${link%/*}' EXIT && $(BIN)/mdatagen $$link/metadata.yaml
	$(BIN)/mdatagen otlpsamplingreceiver/metadata.yaml
	perl -pi -e 's/(otelcol-adaptive:|^  tag: |imageTag += ")\d+\.\d+\.\d+/$${1}$(VERSION)/g' $(VERSIONED_FILES)

check-generated: ## Fail if `make generate` changes a file
	@before=$$(cksum $(GENERATED_FILES)) && $(MAKE) --no-print-directory generate && after=$$(cksum $(GENERATED_FILES)) && \
		{ [ "$$after" = "$$before" ] || { echo "Generated files were stale; commit what 'make generate' wrote." >&2; exit 1; }; }

bench: $(BENCH_COLLECTOR) ## Compare with tail_sampling; ARGS=-help lists the options
	@go -C bench build -o ../.build/bench/bench .
	@.build/bench/bench $(ARGS)

bench-contrib: $(BENCH_COLLECTOR) $(BENCH_CONTRIB) ## The same, and also with contrib's adaptive_tail_sampling
	@go -C bench build -o ../.build/bench/bench .
	@.build/bench/bench -contrib $(BENCH_CONTRIB) $(ARGS)

bench-collector: $(BENCH_COLLECTOR)

dist: dist/otelcol-adaptive_$(PLATFORM).tar.gz ## Write a release archive of the Collector, tailsample and the examples to dist/

image: $(call full_collector,$(PLATFORMS)) ## Write an OCI image of the shipped Collector to dist/image
	rm -rf dist/image
	GOWORK=off go -C collector/image build -o $(BIN)/image .
	$(BIN)/image -version $(VERSION) -config examples/production.yaml -license LICENSE -output dist/image $^

release: image $(PLATFORMS:%=dist/otelcol-adaptive_%.tar.gz) ## The image, and a release archive for each of its platforms
	cd dist && sha256sum $(PLATFORMS:%=otelcol-adaptive_%.tar.gz) >SHA256SUMS

version:
	@echo $(VERSION)

clean: ## Remove all that was built
	rm -rf .build dist

# ocb writes a Collector's main package and resolves its modules, which is slow
# and seldom needed. Compiling is a step of its own, with the flags that ocb uses.
# It always runs, since Go knows best whether any source has changed.
define generate-collector
@echo "Generating $(@D) from $< and fetching its modules"
@mkdir -p $(@D)
@GOWORK=off $(BIN)/builder --skip-compilation --config $< >$(@D)/ocb.log 2>&1 || { cat $(@D)/ocb.log; exit 1; }
@touch $@
endef

define compile-collector
@test -e $@ || echo "Compiling $@ (some minutes with an empty Go cache)"
@{ $(call go_platform,$(or $*,$(PLATFORM))) GOWORK=off CGO_ENABLED=0 go -C $(<D) build -v -mod=mod -trimpath -ldflags='-s -w' -o "$(CURDIR)/$@" . 2>&1 || echo FAILED; } | awk ' \
	/^FAILED$$/ { exit 1 } \
	/^[^ :]+$$/ { if (++n % 100 == 0) { print "  " n " packages"; fflush() }; next } \
	{ print }'
endef

.build/collector/manifest.yaml: collector/manifest.yaml
	@mkdir -p $(@D)
	@sed -e '/# full$$/d' -e 's|output_path: .*|output_path: $(@D)|' $< >$@

.build/collector/main.go: .build/collector/manifest.yaml go.mod $(BIN)/builder
	$(generate-collector)

$(COLLECTOR): .build/collector/main.go FORCE
	$(compile-collector)

.build/full/main.go: collector/manifest.yaml go.mod $(BIN)/builder
	$(generate-collector)

$(call full_collector,%): .build/full/main.go FORCE
	$(compile-collector)

dist/otelcol-adaptive_%.tar.gz: ARCHIVE = otelcol-adaptive_$*
dist/otelcol-adaptive_%.tar.gz: $(call full_collector,%) FORCE
	rm -rf dist/$(ARCHIVE)
	mkdir -p dist/$(ARCHIVE)
	cp -R $< LICENSE README.md CHANGELOG.md CONTRIBUTING.md documentation.md docs examples dist/$(ARCHIVE)/
	$(call go_platform,$*) CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o dist/$(ARCHIVE)/ ./cmd/tailsample
	tar -C dist -czf $@ $(ARCHIVE)

.build/bench/main.go: bench/manifest.yaml go.mod $(BIN)/builder
	$(generate-collector)

$(BENCH_COLLECTOR): .build/bench/main.go FORCE
	$(compile-collector)

.build/bench-contrib/main.go: bench/manifest-contrib.yaml $(BIN)/builder
	$(generate-collector)

$(BENCH_CONTRIB): .build/bench-contrib/main.go FORCE
	$(compile-collector)

$(BIN)/builder $(BIN)/mdatagen: internal/tools/go.mod
	@echo "Building $(@F)"
	@GOWORK=off go -C internal/tools build -o $@ go.opentelemetry.io/collector/cmd/$(@F)
	@touch $@

$(BIN)/golangci-lint:
	GOBIN=$(BIN) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

$(BIN)/actionlint:
	GOBIN=$(BIN) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)
