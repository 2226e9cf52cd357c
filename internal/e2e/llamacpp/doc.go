// Package llamacpp tests the built binary against real llama.cpp and a generated
// model. Its tests have the build tag llama, and `make test-llama` runs them.
package llamacpp
