DIST      ?= dist
PLATFORMS ?= linux-arm64 linux-armv7 linux-amd64 darwin-arm64 darwin-amd64 windows-amd64
DEB_ARCHES = arm64 amd64

# $(call binary,PLATFORM) is the file that a platform's build goes to.
binary = $(DIST)/edgesoak-$(1)$(if $(filter windows-%,$(1)),.exe)
DIST_BINARIES = $(foreach platform,$(PLATFORMS),$(call binary,$(platform)))

.PHONY: dist deploy test-ssh test-dist test-kill licences lint-dist $(DIST_BINARIES)

# Go knows best what is out of date, so these are phony.
$(DIST_BINARIES): words = $(subst -, ,$(basename $(notdir $@)))
$(DIST_BINARIES):
	GOOS=$(word 2,$(words)) GOARCH=$(subst armv7,arm,$(word 3,$(words))) GOARM=7 $(GOBUILD) -o $@ ./cmd/edgesoak

dist: build $(DIST_BINARIES) ## Build static binaries for every platform, .deb packages and checksums in dist/
	$(if $(shell command -v dpkg-deb),,$(error the .deb packages need dpkg-deb: install dpkg, or build one binary with 'make $(call binary,linux-arm64)'))
	rm -f $(DIST)/edgesoak_*.deb
	for arch in $(DEB_ARCHES); do internal/make/dist/deb.sh '$(VERSION)' $$arch $(DIST) || exit 1; done
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(notdir $(DIST_BINARIES)) edgesoak_*.deb > SHA256SUMS

# Exported, and not written into the recipe, so that no shell reads them as commands.
deploy: export DEPLOY_HOST = $(if $(filter command line,$(origin HOST)),$(value HOST))
deploy: export DEPLOY_TO = $(value TO)
deploy: export DEPLOY_SSH_CONFIG = $(value SSH_CONFIG)
deploy: ## Copy the right binary to a board: HOST=user@board [TO=path] [SSH_CONFIG=file]
	@MAKE='$(MAKE)' DIST='$(DIST)' internal/make/dist/deploy.sh

test-ssh: build ## Test detach, status, fetch, verify and deploy through real OpenSSH and dropbear servers on loopback
	$(call apt,openssh-server openssh-client dropbear-bin systemd zstd)
	@test -d /run/sshd || $(SUDO) mkdir -p /run/sshd
	EDGESOAK_BINARY=$(abspath bin/edgesoak) go test -count=1 -parallel 4 -tags ssh ./internal/e2e/ssh

test-dist: dist ## Run the demo from the .deb, and from the arm64 and armv7 binaries under qemu-user
	$(call apt,qemu-user)
	EDGESOAK_DIST=$(abspath $(DIST)) go test -count=1 -parallel 4 -tags dist ./internal/e2e/dist

KILLS ?= 12
test-kill: ## SIGKILL KILLS runs at random moments, and measure what each loses
	EDGESOAK_KILLS=$(KILLS) go test -count=1 -v ./internal/e2e/kill

licences: ## Collect the licence notices of the libraries again, after a change to go.mod
	internal/make/dist/licences.sh >cmd/edgesoak/licences.txt

lint: lint-dist

lint-dist: ## Lint the packaging scripts, and check that the binary has the notice of every library
	@internal/make/dist/licences.sh | cmp -s - cmd/edgesoak/licences.txt || { echo "the libraries have changed: run 'make licences'" >&2; exit 1; }
	$(if $(shell command -v shellcheck),,$(call apt,shellcheck))
	shellcheck internal/make/*.sh internal/make/dist/*.sh .ci/run
