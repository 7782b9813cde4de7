# `make test` needs only Go, and says what it skips for want of another tool.
# .ci/install fetches those tools, into .tools/ or through apt.
export PATH := $(CURDIR)/.tools/bin:$(PATH)
SHELL := /usr/bin/env bash

MODULES := . bench compat deploy/k8s/check
GENERATED := proto client/ts/src/gen web/src/gen internal/node/web/dist client/csharp/package
RELEASED_PROTOS := proto/released.binpb
CROSS_TARGETS := darwin/arm64 windows/amd64 linux/arm64
GO_TEST := go test -timeout 30m
# The race detector makes code five times slower. RACE=1 spends it where goroutines meet: not on the state machines and
# games, and on a sample of the tests with real processes. RACE=all spends it on everything.
SINGLE_THREADED := /(replica|balance|delta|owner|session|machine|matching|examples|netcode)(/|$$)
RACE_SAMPLE := Chaos|^TestLobby$$|Complaint|^TestAPI$$|^TestAParkedMatch$$|OneAddress|^TestSpectators$$
PACKAGES = $$(go list ./... | grep -Ev '/(e2e|conformance)(/|$$)')
IMAGE ?= rally:dev
CHAOS ?= 3m
CSHARP_TESTS := bin/csharp/bin/Rally.Tests/release/Rally.Tests.dll
CSHARP_DRIVER := bin/csharp/bin/Rally.Driver/release/Rally.Driver.dll
export DOTNET_NOLOGO := 1
export DOTNET_CLI_TELEMETRY_OPTOUT := 1

# $(call has,TOOL) is empty unless TOOL is installed.
has = $(shell PATH="$(PATH)" command -v $(1))

# $(call with,TOOL,WHAT,COMMAND) runs COMMAND if TOOL is installed. In CI a missing tool is a failure.
with = @if command -v $(1) >/dev/null; then $(3); else echo "SKIPPED $(2): $(1) is not installed"; [[ -z "$$CI" ]]; fi

# $(call with_release,WHAT,COMMAND) runs COMMAND with the last release's source in $$released. In CI missing history is a failure.
with_release = @if released=$$(bash compat/released.sh); then $(2); else [[ $$? == 3 && -z "$$CI" ]] && echo "SKIPPED $(1): the release is not in git's history"; fi

.PHONY: help build test test-go test-deploy test-web lint lint-go lint-proto lint-web lint-compat generate \
	check-generated release-protos cross-compile bench chaos image kube-test

help: ## List the targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 18

build: ## Build bin/rally
	go build -o bin/rally ./cmd/rally

test: test-csharp test-go conformance test-deploy test-web ## Run every test; RACE=1 adds the race detector where goroutines meet, RACE=all everywhere

# The tests against the last release play the TypeScript client too.
test-go: $(if $(call has,npm),node_modules)
ifeq ($(RACE),1)
	$(GO_TEST) $$(grep -E '$(SINGLE_THREADED)' <<<"$(PACKAGES)")
	$(GO_TEST) -race $$(grep -Ev '$(SINGLE_THREADED)' <<<"$(PACKAGES)")
	$(GO_TEST) -race ./e2e -parallel 1 -run '$(RACE_SAMPLE)'
else
	$(GO_TEST) $(if $(RACE),-race) $(PACKAGES)
endif
	@# These play in real time, so nothing else runs beside them. Most of that time they wait.
	$(GO_TEST) $(if $(filter all,$(RACE)),-race,-parallel 4) ./e2e
	go -C bench test -timeout 30m ./...
	@command -v etcd >/dev/null || echo "SKIPPED the tests on an outside etcd: etcd is not installed"
	$(call with_release,the tests against the last release,true)
	$(call with,npm,the TypeScript client against the last release,true)

test-deploy:
	go -C deploy/k8s/check test ./...
	$(call with,promtool,the alert rules' tests,cd deploy/monitoring && promtool check rules alerts.yaml && promtool test rules alerts_test.yaml)

test-web:
	$(call with,npm,the TypeScript tests,$(MAKE) --no-print-directory node_modules && npm test)
	$(call with,npm,the browser tests,$(MAKE) --no-print-directory test-browser)

.PHONY: test-browser
test-browser: node_modules
	$(call with,"$${CHROMIUM:-chromium}",the browser tests,npm run test:browser)

.PHONY: test-csharp build-csharp pack-csharp lint-csharp
test-csharp: $(if $(call has,dotnet),build-csharp)
	$(call with,dotnet,all that tests the C\# client,dotnet $(CSHARP_TESTS))
	$(call with,mono,the C\# client on Mono,! command -v dotnet >/dev/null || MONO_PATH=.tools/mono mono $(CSHARP_TESTS))

build-csharp: $(CSHARP_TESTS)

$(CSHARP_TESTS): $(shell find client/csharp -type d -o -name '*.cs' -o -name '*.csproj' -o -name '*.props')
	dotnet build client/csharp/tests --verbosity quiet --disable-build-servers
	@touch $@

pack-csharp: build-csharp ## Pack the C# client, as bin/Rally.Client.VERSION.nupkg
	dotnet pack client/csharp/Rally.Client.csproj --no-build --output bin --verbosity quiet --disable-build-servers

.PHONY: conformance build-ts-driver
conformance: $(if $(call has,npm),build-ts-driver) $(if $(call has,dotnet),$(CSHARP_DRIVER)) ## Run the conformance suite on each client, and then on clients with planted faults
	go build -o bin/conformance/go-driver ./conformance/drivers/go
	go run ./conformance -client go=bin/conformance/go-driver \
		$(if $(call has,npm),-client 'ts=node bin/conformance/ts-driver.mjs') \
		$(if $(call has,dotnet),-client 'dotnet=dotnet $(CSHARP_DRIVER)' $(if $(call has,mono),-client 'mono=MONO_PATH=.tools/mono mono $(CSHARP_DRIVER)'))
	$(GO_TEST) -count 1 ./conformance
	$(call with,npm,the conformance of the TypeScript client,true)
	$(call with,dotnet,the conformance of the C# client,true)
	$(call with,mono,the conformance of the C# client on Mono,true)

build-ts-driver: node_modules
	node_modules/.bin/esbuild conformance/drivers/ts/main.ts --bundle --platform=node --format=esm --external:ws --log-level=warning --outfile=bin/conformance/ts-driver.mjs

$(CSHARP_DRIVER): $(shell find client/csharp conformance/drivers/csharp -type d -o -name '*.cs' -o -name '*.csproj' -o -name '*.props')
	dotnet build conformance/drivers/csharp --verbosity quiet --disable-build-servers
	@touch $@

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	@touch $@

lint: lint-go lint-proto lint-web lint-csharp lint-compat ## Run every linter, and check the protos and public types against the last release

lint-go:
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); [[ -z $$unformatted ]] || { echo "needs gofmt:" $$unformatted; exit 1; }
	go mod tidy -diff
	for module in $(MODULES); do (cd $$module && golangci-lint run ./...) || exit; done

lint-proto:
	buf lint
	buf breaking --against $(RELEASED_PROTOS)

lint-web: node_modules
	npm run lint
	npm run typecheck

lint-csharp:
	$(call with,dotnet,the C\# format check,dotnet format whitespace client/csharp --folder --verify-no-changes && dotnet format whitespace conformance/drivers/csharp --folder --verify-no-changes)

lint-compat: node_modules
	go -C compat test ./...
	$(call with_release,the comparison with the released types,go -C compat run ./goapi "$$released" "$(CURDIR)" && npm run test:compat)

generate: node_modules ## Generate code from the protos, and build the web pages
	buf generate
	bash client/csharp/write-meta.sh
	npm run generate
	npm run build

check-generated: generate ## Fail if generating changes a committed file
	@stale=$$(git status --porcelain -- $(GENERATED)); [[ -z $$stale ]] || { echo "run make generate, and commit:"; echo "$$stale"; exit 1; }

release-protos: ## Make today's protos the ones that later changes must not break
	buf build --exclude-source-info --output $(RELEASED_PROTOS)

# The binaries are thrown away, so the optimiser is off: it is a third of the time.
cross-compile: ## Check that cmd/rally builds for macOS, Windows and arm64
	for target in $(CROSS_TARGETS); do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null ./cmd/rally || exit; \
	done

bench: ## Run every benchmark, or one: BENCH=server
	cd bench && for command in $(if $(BENCH),./$(BENCH),$$(go list -f '{{if eq .Name "main"}}{{.ImportPath}}{{end}}' ./...)); do \
		echo "== $$command"; go run $$command || exit; \
	done
	$(if $(filter-out failover,$(BENCH)),,cd bench && go run ./failover -saves)

chaos: ## Kill, pause and drain nodes at random under load; CHAOS=10m for longer
	$(GO_TEST) $(if $(RACE),-race) -timeout 0 -count 1 -v ./e2e -run Chaos -chaos $(CHAOS)

image: ## Build a container image: IMAGE=NAME:TAG
	deploy/k8s/image/build.sh $(IMAGE)

kube-test: ## Deploy to the current kubectl context, and restart and kill pods under load
	deploy/k8s/test/run.sh
