ENDURANCE = PATH="$(LLAMA_DIR)/bin:$(call engine_dir,ollama)/bin:$$PATH" EDGESOAK_BINARY=$(abspath bin/edgesoak) EDGESOAK_MODELS=$(SMOLLM2) \
	EDGESOAK_RUNS=$(abspath bin/endurance) go test -count=1 -v -timeout 40m -parallel 3 -tags endurance

.PHONY: test-growth test-endurance

test-growth: build test-models ## Test that the prompt cache of real llama-server is caught growing (not in CI)
	$(ENDURANCE) -run Growing ./internal/e2e/endurance

test-endurance: build test-models engine-ollama ## Soak real llama-server and Ollama for 20 minutes, and keep the runs in bin/endurance (not in CI)
	$(ENDURANCE) -run Soak ./internal/e2e/endurance
