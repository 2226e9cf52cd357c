// Package product measures the product's own path: it runs the product's
// program, listens for the marks that the product sends, and keeps the
// background work that competes with it. The protocols are in docs/product.md.
package product

// The variables that a product's program gets.
const (
	EnvServerURL  = "EDGESOAK_SERVER_URL"
	EnvRequestID  = "EDGESOAK_REQUEST_ID"
	EnvMarkSocket = "EDGESOAK_MARK_SOCKET"
)
