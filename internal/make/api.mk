# The commit of the latest release.
RELEASE         = 7c044bb
APIDIFF_VERSION = v0.0.0-20261009195045-ca0d7ba23607
APIDIFF         = $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff
RELEASED_API    = $(dir $(APIDIFF))trace-$(RELEASE)-$(shell go env GOVERSION).api

.PHONY: lint-api
lint: lint-api

# The manual shows one use of the Go packages: reading a run with trace.
# apidiff exits 0 whatever it finds, so its output decides.
lint-api: $(RELEASED_API) ## Check that no exported name of the package trace is gone or changed since the release
	@broken=$$($(APIDIFF) -incompatible $(RELEASED_API) edgesoak/trace 2>&1) || { echo "$$broken" >&2; exit 1; }; \
	! echo "$$broken" | grep . || { echo "these changes break programs written against $(RELEASE)" >&2; exit 1; }

$(RELEASED_API): $(APIDIFF)
	source=$$(mktemp -d) && git archive -o $$source/release.tar $(RELEASE) && cd $$source && tar -xf release.tar && \
		$(APIDIFF) -w $@.new edgesoak/trace && mv $@.new $@ && rm -rf $$source

$(APIDIFF):
	GOBIN=$(dir $@) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
