// Package speech tests the built binary against real whisper-server, llama-server and Piper. Run it with make test-speech.
package speech
