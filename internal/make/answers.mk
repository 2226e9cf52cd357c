MODEL_TOOLS   = gguf==0.19.0 huggingface_hub==2.8.0 safetensors==0.8.0
MODEL_ENV     = $(CACHE)/model-tools-$(subst ==,-,$(subst $() ,-,$(MODEL_TOOLS)))
MODEL_SCRIPT  = internal/e2e/answers/models.py
SMOLLM2       = $(CACHE)/smollm2
QUANTIZED     = $(foreach type,q8_0 q4_0 q2_k,$(SMOLLM2)/$(type).gguf)
DAMAGED       = $(foreach kind,nan shuffled rope,$(SMOLLM2)/$(kind).gguf)

.PHONY: test-answers test-models lint-answers

# Debian's llama-server uses the CPU's vector instructions, and is several times faster than conda-forge's.
test-answers: build test-models engine-debian engine-ollama ## Test that damaged answers are found, with SmolLM2 on real llama.cpp and Ollama (RUN=PATTERN, HEALTHY_RUNS=N)
	PATH="$(call engine_dir,debian)/bin:$(LLAMA_DIR)/bin:$(call engine_dir,ollama)/bin:$$PATH" \
		EDGESOAK_BINARY=$(abspath bin/edgesoak) EDGESOAK_MODELS=$(SMOLLM2) \
		go test -count=1 -timeout 30m -parallel 2 -tags answers -run '$(RUN)' ./internal/e2e/answers

test-models: llama-cpp $(SMOLLM2)/f16.gguf $(QUANTIZED) $(DAMAGED) ## Download SmolLM2-135M-Instruct, and make quantized and damaged copies of it

$(SMOLLM2)/f16.gguf: | $(MODEL_ENV)/installed
	@mkdir -p $(SMOLLM2)
	$(MODEL_ENV)/bin/python $(MODEL_SCRIPT) convert $@.new && mv $@.new $@

$(QUANTIZED): $(SMOLLM2)/%.gguf: $(SMOLLM2)/f16.gguf | llama-cpp
	PATH="$(LLAMA_DIR)/bin:$$PATH" llama-quantize $< $@.new $* >$@.log 2>&1 || { cat $@.log >&2; exit 1; }
	@rm $@.log && mv $@.new $@

$(DAMAGED): $(SMOLLM2)/%.gguf: $(SMOLLM2)/q8_0.gguf | $(MODEL_ENV)/installed
	$(MODEL_ENV)/bin/python $(MODEL_SCRIPT) damage $* $< $@.new && mv $@.new $@

$(MODEL_ENV)/installed:
	$(if $(shell python3 -c 'import ensurepip' 2>/dev/null && echo yes),,$(call apt,python3-venv))
	python3 -m venv $(MODEL_ENV)
	$(MODEL_ENV)/bin/pip install --quiet --disable-pip-version-check $(MODEL_TOOLS)
	@touch $@

lint: lint-answers

lint-answers: python-tools $(MODEL_ENV)/installed ## Lint and type-check the script that makes the test models
	$(PYTHON_ENV)/bin/ruff check --no-cache --line-length 120 --select E,F,W,B,I,UP,ANN $(MODEL_SCRIPT)
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check $(MODEL_SCRIPT)
	$(PYTHON_ENV)/bin/mypy --strict --python-executable $(MODEL_ENV)/bin/python --cache-dir $(PYTHON_ENV)/cache $(MODEL_SCRIPT)
