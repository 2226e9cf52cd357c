WEB       = internal/report/layout/web
WEB_TOOLS = $(CACHE)/web

.PHONY: test-browser lint-js

test-browser: ## Test the HTML reports in headless Chromium (SHOTS=DIR keeps pictures of them)
	$(if $(shell command -v chromium || command -v chromium-browser || command -v google-chrome),,$(call apt,chromium fonts-dejavu-core))
	EDGESOAK_SHOTS=$(if $(SHOTS),$(abspath $(SHOTS))) go test -count=1 -tags browser ./internal/e2e/browser

lint: lint-js

# The tools are installed outside the tree, where Go would otherwise walk through them.
lint-js: ## Lint and type-check the report's script, and check its chart library against the published one
	$(if $(shell command -v npm),,$(call apt,npm))
	@mkdir -p $(WEB_TOOLS)
	@cmp -s $(WEB)/package-lock.json $(WEB_TOOLS)/installed || { cp $(WEB)/package*.json $(WEB_TOOLS) && \
		cd $(WEB_TOOLS) && npm ci --silent --ignore-scripts --no-audit --no-fund && cp package-lock.json installed; }
	@cp $(WEB)/page.js $(WEB)/eslint.config.mjs $(WEB)/tsconfig.json $(WEB_TOOLS)
	cd $(WEB_TOOLS) && node_modules/.bin/eslint page.js && node_modules/.bin/tsc
	@for file in LICENSE dist/uPlot.iife.min.js dist/uPlot.min.css; do \
		cmp $(WEB_TOOLS)/node_modules/uplot/$$file $(WEB)/uplot/$${file#dist/} || exit 1; done
