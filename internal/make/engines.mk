# ENGINES picks among the real servers: llama.cpp's builds by number, Debian's current one, and Ollama.
ENGINES       ?= 5649 7423 9222 debian ollama
OLLAMA_VERSION = 0.24.0
HOST_ARCH      = $(shell go env GOHOSTARCH)

engine_dir = $(CACHE)/$(if $(filter ollama,$(1)),ollama-$(OLLAMA_VERSION),llama.cpp-$(patsubst debian,debian-$(HOST_ARCH),$(1)))

# $(call conda,FOLDER,PROGRAM,PACKAGE) installs one of conda-forge's packages, unless it is there.
conda = @[ -x $(1)/bin/$(2) ] || micromamba create --quiet --yes --prefix $(1) --override-channels --channel conda-forge '$(3)'

.PHONY: test-engines lint-engines

test-engines: build $(addprefix engine-,$(ENGINES)) ## Test the built binary against real Ollama and four builds of llama.cpp (ENGINES="debian ollama", RUN=PATTERN)
	EDGESOAK_BINARY=$(abspath bin/edgesoak) EDGESOAK_ENGINES='$(foreach e,$(ENGINES),$(e)=$(abspath $(call engine_dir,$(e)))/bin)' \
		go test -count=1 -tags engines -run '$(RUN)' ./internal/e2e/engines

engine-ollama:
	$(call conda,$(call engine_dir,ollama),ollama,ollama=$(OLLAMA_VERSION)=cpu*)

engine-debian: debian-llama-$(HOST_ARCH) ;

engine-%:
	$(call conda,$(call engine_dir,$*),llama-server,llama.cpp=$*=cpu*)

debian-llama-%:
	$(call apt,debian-archive-keyring)
	@internal/e2e/engines/fetch-debian.sh $* $(CACHE)/llama.cpp-debian-$* llama.cpp-tools llama-server llama-bench

lint: lint-engines

lint-engines: ## Lint the script that fetches Debian's llama.cpp
	$(call apt,shellcheck)
	shellcheck internal/e2e/engines/fetch-debian.sh
