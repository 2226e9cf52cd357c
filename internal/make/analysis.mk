.PHONY: lint-fma
lint: lint-fma

# arm64 rounds a fused a*b+c once where amd64 rounds twice, so a board and a laptop would disagree.
lint-fma: ## Check that no figure depends on fused arithmetic
	@listing=$$(GOARCH=arm64 go build -gcflags=-S ./internal/analysis/... 2>&1) && \
	echo "$$listing" | grep -q FMULD || { echo "no assembly listing to check" >&2; exit 1; }; \
	! echo "$$listing" | grep -aE 'FN?M(ADD|SUB)[DS]' || { echo "wrap each of these products in float64()" >&2; exit 1; }
