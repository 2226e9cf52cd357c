// Package engines tests the built binary against real Ollama and several real
// builds of llama.cpp. Its tests have the build tag "engines": run make test-engines.
package engines
