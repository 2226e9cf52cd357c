# The commit of the latest release.
RELEASE         = ce37864
APIDIFF_VERSION = v0.0.0-20261009195045-ca0d7ba23607
APIDIFF         = $(CACHE)/apidiff-$(APIDIFF_VERSION)/apidiff
RELEASED_API    = $(dir $(APIDIFF))$(RELEASE)-$(shell go env GOVERSION).api

.PHONY: lint-api
lint: lint-api

# apidiff exits 0 whatever it finds, so its output decides.
lint-api: $(RELEASED_API) ## Check that no exported name of the release is gone or changed
	@broken=$$($(APIDIFF) -m -incompatible $(RELEASED_API) edgesoak 2>&1) || { echo "$$broken" >&2; exit 1; }; \
	! echo "$$broken" | grep -v -e '^Ignoring internal package' -e '^$$' || { echo "these changes break programs written against $(RELEASE)" >&2; exit 1; }

$(RELEASED_API): $(APIDIFF)
	source=$$(mktemp -d) && git archive -o $$source/release.tar $(RELEASE) && cd $$source && tar -xf release.tar && \
		$(APIDIFF) -m -w $@.new edgesoak && mv $@.new $@ && rm -rf $$source

$(APIDIFF):
	GOBIN=$(dir $@) go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
