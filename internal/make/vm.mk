KERNEL     ?= 6.1
POWER_CUTS ?= 2
VM          = $(CACHE)/vm-$(KERNEL)
SYSTEMD     = $(CACHE)/vm-systemd
RUNTIMES    = $(CACHE)/vm-runtimes

# $(call vm-test,FLAGS,ARGS) builds the guest's programs, and runs the tests that boot them.
define vm-test
	$(call apt,qemu-system-arm cpio e2fsprogs)
	GOARCH=arm64 $(GOBUILD) -o bin/arm64/edgesoak ./cmd/edgesoak
	CGO_ENABLED=0 GOARCH=arm64 go test -c -trimpath -ldflags '-s -w' -tags vm -o bin/arm64/guest.test ./internal/e2e/vm/guest
	PATH="$$PATH:/usr/sbin:/sbin" go test -count=1 -v -timeout 30m -tags vm $(1) ./internal/e2e/vm \
		-args -kernel $(abspath $(VM)) -programs $(abspath bin/arm64) -native $(abspath bin/edgesoak) $(2)
endef

.PHONY: test-vm test-boot test-containers lint-vm

test-vm: build $(VM)/base.cpio debian-llama-arm64 ## Test the arm64 binary on a real arm64 kernel in QEMU (KERNEL=5.10|6.1|6.12, POWER_CUTS=N, RUN=PATTERN)
	$(call vm-test,-run '$(RUN)' -skip '^TestBoot|^TestContainers',-power-cuts $(POWER_CUTS) -llama $(abspath $(CACHE)/llama.cpp-debian-arm64))

test-boot: build $(VM)/base.cpio $(SYSTEMD) ## Boot the unit under real systemd in QEMU, with power cuts, and log out of real logind (RUN=PATTERN)
	$(call vm-test,-run '^TestBoot.*$(RUN)',-systemd $(abspath $(SYSTEMD)))

test-containers: build $(VM)/base.cpio $(RUNTIMES) ## Run servers under real Docker and Podman in QEMU (RUN=docker/launched)
	$(call vm-test,-run '^TestContainers/$(RUN)',-runtimes $(abspath $(RUNTIMES)))

$(SYSTEMD):
	$(call apt,mmdebstrap debian-archive-keyring)
	internal/e2e/vm/fetch-debian.sh $@ systemd,dbus,libpam-systemd,libpam-modules

$(RUNTIMES):
	$(call apt,mmdebstrap debian-archive-keyring)
	internal/e2e/vm/fetch-debian.sh $@ docker.io,podman,crun,slirp4netns

# The script's text, not its date, says whether a kernel in the cache is still good.
$(VM)/base.cpio: $(if $(shell cmp -s internal/e2e/vm/fetch-kernel.sh $(VM)/fetched-by || echo stale),refetch-kernel)
	$(call apt,cpio xz-utils debian-archive-keyring)
	internal/e2e/vm/fetch-kernel.sh $(KERNEL) $(VM)
	@cp internal/e2e/vm/fetch-kernel.sh $(VM)/fetched-by

.PHONY: refetch-kernel

lint: lint-vm

lint-vm: ## Lint the scripts that fetch the kernel and the guests' programs
	$(call apt,shellcheck)
	shellcheck internal/e2e/vm/*.sh
