SPEECH_TOOLS  = piper-tts[http]==1.8.0 jiwer==4.0.0
SPEECH_ENV    = $(CACHE)/piper-1.8.0-jiwer-4.0.0
SPEECH_MODELS = $(CACHE)/speech-models
WHISPER_DIR   = $(CACHE)/whisper.cpp-debian-$(HOST_ARCH)
SPEECH_PYTHON = internal/e2e/speech
SPEECH_PATH   = $(SPEECH_ENV)/bin:$(WHISPER_DIR)/bin:$(LLAMA_DIR)/bin

.PHONY: test-speech speech-servers whisper-cpp lint-speech

test-speech: build speech-servers ## Test a voice product on real whisper-server, llama-server and Piper (RUN=PATTERN)
	PATH="$(SPEECH_PATH):$$PATH" EDGESOAK_BINARY=$(abspath bin/edgesoak) EDGESOAK_MODELS=$(SMOLLM2) EDGESOAK_SPEECH_MODELS=$(SPEECH_MODELS) \
		go test -count=1 -tags speech -run '$(RUN)' ./internal/e2e/speech

speech-servers: whisper-cpp $(SPEECH_ENV)/installed $(SPEECH_MODELS)/ggml-tiny.bin $(SPEECH_MODELS)/en_US-ljspeech-medium.onnx $(SMOLLM2)/q8_0.gguf

whisper-cpp:
	$(call apt,debian-archive-keyring)
	@internal/e2e/engines/fetch-debian.sh $(HOST_ARCH) $(WHISPER_DIR) whisper.cpp-tools whisper-server

$(SPEECH_ENV)/installed:
	$(if $(shell python3 -c 'import ensurepip' 2>/dev/null && echo yes),,$(call apt,python3-venv))
	python3 -m venv $(SPEECH_ENV)
	$(SPEECH_ENV)/bin/pip install --quiet --disable-pip-version-check $(foreach tool,$(SPEECH_TOOLS),'$(tool)')
	@touch $@

$(SPEECH_MODELS)/ggml-tiny.bin: | $(MODEL_ENV)/installed
	@mkdir -p $(SPEECH_MODELS)
	$(MODEL_ENV)/bin/python internal/e2e/speech/models.py whisper $@.new && mv $@.new $@

$(SPEECH_MODELS)/en_US-ljspeech-medium.onnx: | $(MODEL_ENV)/installed
	@mkdir -p $(SPEECH_MODELS)
	$(MODEL_ENV)/bin/python internal/e2e/speech/models.py voice $@

lint: lint-speech

lint-speech: python-tools $(MODEL_ENV)/installed $(SPEECH_ENV)/installed ## Lint and type-check the Python of the speech tests
	$(PYTHON_ENV)/bin/ruff check --no-cache --line-length 120 --select E,F,W,B,I,UP,ANN $(SPEECH_PYTHON)
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check $(SPEECH_PYTHON)
	$(PYTHON_ENV)/bin/mypy --strict --python-executable $(MODEL_ENV)/bin/python --cache-dir $(PYTHON_ENV)/cache $(SPEECH_PYTHON)/models.py
	$(PYTHON_ENV)/bin/mypy --strict --python-executable $(SPEECH_ENV)/bin/python --cache-dir $(PYTHON_ENV)/cache $(SPEECH_PYTHON)/wer.py
