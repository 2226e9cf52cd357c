VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
CACHE   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/edgesoak
GOBUILD  = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
SUDO     = $(if $(filter 0,$(shell id -u)),,sudo)

# apt refuses to run twice at once, so targets that run side by side take turns.
APT = $(SUDO) flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get

# $(call apt,PACKAGES) installs those of Debian's packages that are missing.
apt = @for p in $(1); do dpkg-query -W -f '$${db:Status-Status}' $$p 2>/dev/null | grep -qx installed || missing="$$missing $$p"; done; \
	[ -z "$$missing" ] || { $(APT) update -qq && $(APT) install -qq -y --no-install-recommends $$missing; }

# $(call unpack,PACKAGES) unpacks Debian's packages into the target, a folder. Installing
# them would start services that listen on every interface.
unpack = rm -rf $@.new && mkdir -p $@.new && cd $@.new && \
	{ apt-get download -qq $(1) || { $(APT) update -qq && apt-get download -qq $(1); }; } && \
	for p in *.deb; do dpkg-deb -x $$p . || exit 1; done && mv $@.new $@

LINT_VERSION = v2.15.0
LINT         = $(CACHE)/golangci-lint-$(LINT_VERSION)/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build install demo test test-race fuzz lint lint-go clean

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | awk -F':.*## ' '{ printf "  %-14s %s\n", $$1, $$2 }'

build: ## Build bin/edgesoak for this machine
	$(GOBUILD) -o bin/edgesoak ./cmd/edgesoak

# It calls sudo itself where it must, since sudo's PATH often has no go. zsh leaves the ~ of PREFIX=~/.local.
install: build ## Install edgesoak in PREFIX/bin (/usr/local; DESTDIR works too)
	dir='$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)/bin'; mkdir -p "$$dir" 2>/dev/null && test -w "$$dir" && as= || as=$(SUDO); \
	$$as mkdir -p "$$dir" && $$as install -m 755 bin/edgesoak "$$dir/edgesoak"

demo: build ## Run a whole test on a simulated board and server (about a minute)
	bin/edgesoak demo

# Most of the slow tests only wait, so more of them run at once than there are cores.
test: ## Run the tests that need only Go
	go test -count=1 -timeout 30m -parallel 6 ./...

# These packages share data between goroutines. A batch's tests also run the analysis's readers side by side.
CONCURRENT = ./trace ./sensors/... ./power ./inference/... ./internal/sys/... ./internal/run/... ./internal/plan/workload \
	./internal/report/batch

test-race: ## Test the concurrent packages under the race detector
	$(if $(shell command -v gcc),,$(call apt,gcc libc6-dev))
	CGO_ENABLED=1 go test -race -timeout 20m -parallel 6 $(CONCURRENT)

FUZZ_SECONDS ?= 30
FUZZ_WORKERS ?= $(shell nproc)
fuzz: ## Run every fuzz target for FUZZ_SECONDS
	@internal/make/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_WORKERS)

lint: lint-go ## Run the linters and type checkers

lint-go: $(LINT)
	go vet ./...
	$(LINT) run ./...

$(LINT):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean: ## Remove what the build made
	rm -rf bin dist

include $(wildcard internal/make/*.mk)
