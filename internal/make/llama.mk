LLAMA_VERSION = 9222
LLAMA_DIR     = $(CACHE)/llama.cpp-$(LLAMA_VERSION)

.PHONY: test-llama llama-cpp

test-llama: build llama-cpp ## Test the built binary against real llama.cpp (HEALTHY_RUNS=N)
	PATH="$(LLAMA_DIR)/bin:$$PATH" EDGESOAK_BINARY=$(abspath bin/edgesoak) go test -count=1 -tags llama ./internal/e2e/llamacpp

# The pinned build is preferred, since the tests know its defaults.
llama-cpp:
	@if [ -x $(LLAMA_DIR)/bin/llama-server ]; then :; \
	elif command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(LLAMA_DIR) --override-channels --channel conda-forge 'llama.cpp=$(LLAMA_VERSION)=cpu*'; \
	elif ! command -v llama-server >/dev/null; then \
		echo "Install micromamba, or put llama.cpp's programs on the PATH." >&2; exit 1; fi
