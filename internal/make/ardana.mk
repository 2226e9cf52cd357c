ARDANA_MODEL ?= decider:0.8b

.PHONY: test-ardana

test-ardana: build ## Test the built binary against the real ardana on the PATH, with ARDANA_MODEL pulled
	@command -v ardana >/dev/null || { echo "There is no ardana on the PATH. Install it, then run: ardana pull $(ARDANA_MODEL)" >&2; exit 1; }
	EDGESOAK_BINARY=$(abspath bin/edgesoak) EDGESOAK_ARDANA_MODEL=$(ARDANA_MODEL) go test -count=1 -timeout 30m -tags ardana ./internal/e2e/decisions
