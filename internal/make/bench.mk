BENCHMARKS = record size memory stamps busy lateness throughput disturbance scrape search million reading trend prompts powerlog batch goodput fidelity voice voicesearch tendays soak
BENCH     ?= $(filter-out voicesearch tendays soak,$(BENCHMARKS))
PAIRS     ?= 300
ROUNDS    ?= 8
POSITIONS ?= 1000

GUIDELLM_VERSION = 0.8.1
AIPERF_VERSION   = 0.13.0
BENCHY_VERSION   = 0.4.0
VEGETA_VERSION   = v12.13.0
OPTUNA_VERSION   = 5.0.0
OPTUNA       = $(CACHE)/optuna-$(OPTUNA_VERSION)
GUIDELLM     = $(CACHE)/guidellm-$(GUIDELLM_VERSION)
AIPERF       = $(CACHE)/aiperf-$(AIPERF_VERSION)
BENCHY       = $(CACHE)/llama-benchy-$(BENCHY_VERSION)
VEGETA       = $(CACHE)/vegeta-$(VEGETA_VERSION)
DEBIAN_PEERS = $(CACHE)/debian-peers

# $(call for-bench,BENCHMARKS,TARGETS) gives the targets if one of the benchmarks is to run.
for-bench = $(if $(filter $(1),$(BENCH)),$(2))

.PHONY: bench

# A peer that will not install stops nothing: the table says that it is missing.
bench: build $(call for-bench,memory throughput disturbance soak,llama-cpp) $(call for-bench,fidelity,test-models engine-debian) $(call for-bench,voice voicesearch,speech-servers) ## Measure cost and exactness beside other tools (BENCH=NAMES, MODEL=FILE.gguf, PAIRS=N, ROUNDS=N, POSITIONS=N)
	$(if $(filter-out $(BENCHMARKS),$(BENCH)),$(error BENCH takes one or more of: $(BENCHMARKS)))
	-@$(MAKE) --silent --keep-going build $(call for-bench,record size,$(DEBIAN_PEERS)) $(call for-bench,lateness,$(VEGETA)/vegeta) \
		$(call for-bench,search,$(OPTUNA)/bin/optuna) $(call for-bench,stamps busy disturbance,$(GUIDELLM)/bin/guidellm $(AIPERF)/bin/aiperf) \
		$(call for-bench,disturbance,$(BENCHY)/bin/llama-benchy)
	$(call for-bench,size,GOARCH=arm64 $(GOBUILD) -o bin/arm64/edgesoak ./cmd/edgesoak)
	$(if $(call for-bench,batch goodput million reading trend prompts powerlog tendays,yes),$(call apt,time))
	CGO_ENABLED=0 go test -c -tags bench -o bin/bench.test ./internal/e2e/bench
	@PATH="$(LLAMA_DIR)/bin:$$PATH" bin/bench.test -test.v -test.timeout 3h -test.run '(?i)^Test($(subst $() ,|,$(strip $(BENCH))))$$' \
		-binary $(abspath bin/edgesoak) -arm64 $(abspath bin/arm64/edgesoak) -model '$(abspath $(MODEL))' -pairs $(PAIRS) -voice-rounds $(ROUNDS) -debian $(DEBIAN_PEERS) \
		-smollm2 $(SMOLLM2) -positions $(POSITIONS) -fast-server $(call engine_dir,debian)/bin/llama-server \
		-speech-models $(SPEECH_MODELS) -speech-python $(SPEECH_ENV)/bin/python -whisper $(WHISPER_DIR)/bin/whisper-server \
		-guidellm $(GUIDELLM)/bin/guidellm -aiperf $(AIPERF)/bin/aiperf -benchy $(BENCHY)/bin/llama-benchy -vegeta $(VEGETA)/vegeta -optuna $(OPTUNA)/bin/python

$(DEBIAN_PEERS):
	$(call unpack,collectd-core prometheus-node-exporter)

$(VEGETA)/vegeta:
	GOBIN=$(VEGETA) go install github.com/tsenart/vegeta/v12@$(VEGETA_VERSION)

# GuideLLM needs PyTorch, whose wheel brings gigabytes of CUDA. conda-forge has a build without.
$(GUIDELLM)/bin/guidellm:
	micromamba create --quiet --yes --prefix $(GUIDELLM) --override-channels --channel conda-forge python=3.13 pip pytorch-cpu=2.14.1
	$(GUIDELLM)/bin/pip install --quiet --disable-pip-version-check 'guidellm[perf]==$(GUIDELLM_VERSION)'

$(AIPERF)/bin/aiperf:
	python3 -m venv $(AIPERF)
	$(AIPERF)/bin/pip install --quiet --disable-pip-version-check aiperf==$(AIPERF_VERSION)

$(BENCHY)/bin/llama-benchy:
	python3 -m venv $(BENCHY)
	$(BENCHY)/bin/pip install --quiet --disable-pip-version-check llama-benchy==$(BENCHY_VERSION)

$(OPTUNA)/bin/optuna:
	python3 -m venv $(OPTUNA)
	$(OPTUNA)/bin/pip install --quiet --disable-pip-version-check optuna==$(OPTUNA_VERSION)

.PHONY: lint-bench

lint: lint-bench

lint-bench: python-tools ## Lint and type-check the benchmarks' Python
	$(PYTHON_ENV)/bin/ruff check --no-cache --line-length 120 --select E,F,W,B,I,UP,ANN internal/e2e/bench
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check internal/e2e/bench
	$(PYTHON_ENV)/bin/mypy --strict --ignore-missing-imports --cache-dir $(PYTHON_ENV)/cache internal/e2e/bench/tpe.py internal/e2e/bench/voice.py
