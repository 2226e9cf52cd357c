// Package answers tests that the built binary tells a damaged model from a healthy one. It uses SmolLM2-135M-Instruct
// on real llama.cpp and real Ollama. Run it with make test-answers.
package answers
