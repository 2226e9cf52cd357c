package inference_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/trace"
)

func TestThePlansModelMustBeTheOneServed(t *testing.T) {
	for _, c := range []struct{ plan, listed, recorded, refused, warned string }{
		{plan: "qwen3:8b", listed: `{"id":"smollm2.gguf"}`, refused: `it serves smollm2.gguf, not the plan's model "qwen3:8b"`},
		{plan: "qwen3", listed: `{"id":"qwen3:8b"}`, refused: "it serves qwen3:8b"},
		{plan: "ours/qwen3", listed: `{"id":"theirs/qwen3"}`, refused: "it serves theirs/qwen3"},
		{plan: "m.gguf", listed: `{"id":"gemma-m.gguf"}`, refused: "it serves gemma-m.gguf"},
		{plan: "c", listed: `{"id":"b","owned_by":"library"},{"id":"a","owned_by":"library"}`, refused: "it serves a, b,"},
		{plan: "Qwen3", listed: `{"id":"qwen3:8b"},{"id":"qwen3:latest"}`, recorded: "qwen3:latest"},
		{plan: "smol", listed: `{"id":"bob/smol:latest"},{"id":"smol:latest"}`, recorded: "smol:latest"},
		{plan: "smol", listed: `{"id":"bob/smol"},{"id":"eve/smol"}`, refused: "could be any of bob/smol, eve/smol"},
		{plan: "m", listed: `{"id":"/models/m.gguf"}`, recorded: "m.gguf"},
		{plan: "models/m.gguf", listed: `{"id":"m.gguf"}`, recorded: "m.gguf"},
		{plan: "second", listed: `{"id":"first","aliases":["first","second"]}`, recorded: "first"},
		{plan: "fast", listed: `{"id":"b"},{"id":"a"}`, recorded: "fast", warned: "the server lists a, b"},
		{plan: "fast", listed: `{}`, recorded: "fast", warned: "the server lists no models"},
	} {
		address := scripted(t, map[string]string{"/v1/models": `{"data":[` + c.listed + `]}`}, nil)
		server := newServer(t, inference.Spec{Kind: "openai", URL: address, Model: c.plan})
		if _, err := server.Start(t.Context(), nil); c.refused != "" {
			wantError(t, err, c.refused)
			continue
		} else if err != nil {
			t.Fatal(err)
		}
		engine, warnings := identify(t, server), strings.Join(server.Warnings(), "")
		if engine.Model != c.recorded || !strings.Contains(warnings, c.warned) || (warnings == "") != (c.warned == "") ||
			(engine.Settings["models_listed"] == "a, b") != strings.HasSuffix(c.warned, "a, b") {
			t.Errorf("%+v: got %+v, warned %q", c, engine, warnings)
		}
	}
}

func TestWhatAServerIsKnownToIgnoreIsForeseen(t *testing.T) {
	for _, c := range []struct {
		owner string
		call  inference.Call
		want  string
	}{
		{"rkllama", inference.Call{Chat: inference.Chat{Cache: "miss"}}, "a cache file for each distinct prompt"},
		{"rkllama", inference.Call{Chat: inference.Chat{Cache: "observe"}}, ""},
		{"MLC-LLM", inference.Call{Chat: inference.Chat{FixedLength: true}}, `length = "fixed" will not hold`},
		{"vllm", inference.Call{Chat: inference.Chat{Cache: "miss", FixedLength: true}}, ""},
	} {
		address := scripted(t, map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"` + c.owner + `"}]}`}, nil)
		doubts := started(t, inference.Spec{Kind: "openai", URL: address}).Foresee(c.call)
		if len(doubts) != min(len(c.want), 1) || !strings.Contains(strings.Join(doubts, ""), c.want) {
			t.Errorf("%+v: %q", c, doubts)
		}
	}
}

// Such a server must go on working as any other of kind "openai".
func TestOllamasRoutesAreTrustedOnlyIfTheyWork(t *testing.T) {
	server := started(t, inference.Spec{Kind: "openai", URL: scripted(t, map[string]string{
		"/v1/models": `{"data":[{"id":"m"}]}`, "/api/version": `{"version":"0.5.1"}`,
		"/api/tags": `{"models":[{"name":"m"}]}`, "/api/ps": `{"models":[]}`,
	}, nil)})
	identify(t, server)
	if _, known := server.Resident(t.Context()); known || server.Restore(t.Context()) != nil {
		t.Error("its empty list of loaded models is believed")
	}
}

func TestAFactInAnUnknownFormStaysUnknown(t *testing.T) {
	address := scripted(t, map[string]string{"/health": "{}", "/props": `{"build_info": {"number": 20000}, "total_slots": 2}`}, nil)
	if engine := identify(t, started(t, inference.Spec{Kind: "llamacpp", URL: address})); engine.Build != trace.Unknown || *engine.Slots != 2 {
		t.Errorf("%+v", engine)
	}
}

func TestAServerThatComesBackWithAnotherModelIsRefused(t *testing.T) {
	for _, kind := range []string{"llamacpp", "openai"} {
		var model atomic.Value
		model.Store("first.gguf")
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"model_path":%q,"data":[{"id":%[1]q}]}`, model.Load())
		}))
		defer front.Close()
		server := started(t, inference.Spec{Kind: kind, URL: front.URL})
		model.Store("second.gguf")
		_, err := server.Start(t.Context(), nil)
		wantError(t, err, "first.gguf", "second.gguf")
	}
}

func TestALlamaServerThatHidesItsModelIsDoubted(t *testing.T) {
	address := scripted(t, map[string]string{"/health": "{}"}, nil)
	server := started(t, inference.Spec{Kind: "llamacpp", URL: address, Model: filepath.Join(simulated(t).Dir, "tiny.gguf")})
	if warnings := server.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], "nothing confirms") {
		t.Errorf("%q", warnings)
	}
}

func TestAnotherDecisionServerIsHeldToThePlansModel(t *testing.T) {
	address := scripted(t,
		map[string]string{"/v1/systemone": `{"model": "jev-1.0", "usage": {"input_tokens": 7, "output_tokens": 0}, "answers": {"z":
		{"type": "choice", "choice": "a", "confidence": 0, "probabilities": {"a": 0.5, "b": 0.5}}}}`}, nil)
	server := started(t, inference.Spec{Kind: "ardana", URL: address, Model: "jev"})
	ask := func(model string) trace.Request {
		body := `{"state": 1, "questions": {"z": {"instructions": "?", "criteria": {"a": 1, "b": 2}}}, "model": "` + model + `"}`
		return server.Do(t.Context(), inference.Call{Post: inference.Post{Body: []byte(body)}})
	}
	if row := ask("other"); !strings.Contains(row.Error, "not the plan's model") {
		t.Errorf("%+v", row)
	}
	for _, model := range []string{"jev", ""} {
		server = started(t, inference.Spec{Kind: "ardana", URL: address, Model: "jev"})
		if row := ask(model); row.Status != trace.StatusSuccess ||
			!strings.Contains(strings.Join(server.Warnings(), ""), `answers as "jev-1.0"`) {
			t.Errorf("%+v, warned %q", row, server.Warnings())
		}
	}
}

func TestARefusedKeyNamesItsSetting(t *testing.T) {
	own := simulated(t)
	own.APIKey = "hunter2"
	address := started(t, own).URL()
	for _, kind := range []string{"llamacpp", "openai"} {
		for _, key := range []string{"", "wrong"} {
			_, err := newServer(t, inference.Spec{Kind: kind, URL: address, APIKey: key}).Start(t.Context(), nil)
			wantError(t, err, "api_key_env")
		}
		started(t, inference.Spec{Kind: kind, URL: address, APIKey: "hunter2"})
	}

	front := scripted(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	row := started(t, inference.Spec{Kind: "openai", URL: front}).Do(t.Context(), inference.Call{Chat: inference.Chat{Text: "hi"}})
	if row.ErrorCode != trace.ErrorHTTP || !strings.Contains(row.Error, "api_key_env") {
		t.Errorf("%+v", row)
	}
}

func listen(t *testing.T, serve func(net.Conn)) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			serve(client)
			client.Close()
		}
	}()
	return listener
}

func hangUp(net.Conn) {}

func greetAsSSH(client net.Conn) {
	fmt.Fprint(client, "SSH-2.0-OpenSSH\r\n")
	_, _ = io.Copy(io.Discard, client)
}

// deafToTLS listens as llama-server does: it answers a request, and meets anything else with silence.
func deafToTLS(t *testing.T) string {
	t.Helper()
	return listen(t, func(client net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(client)); err == nil {
			if request.Header.Get("Authorization") != "" {
				t.Error("the key went out in the clear")
			}
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		}
		_, _ = io.Copy(io.Discard, client)
	}).Addr().String()
}

func secure(t *testing.T, config *tls.Config) string {
	t.Helper()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), config
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestWhatWaitingCannotMendIsNotWaitedFor(t *testing.T) {
	for want, address := range map[string]string{
		"begin the url with http://":  strings.Replace(scripted(t, nil, nil), "http:", "https:", 1),
		"begin the url with https://": strings.Replace(secure(t, nil), "https:", "http:", 1),
		"answers plain HTTP":          "https://" + deafToTLS(t),
		"SSL_CERT_FILE":               secure(t, nil),
		"refused the TLS handshake":   secure(t, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}),
		"another kind of program":     "http://" + listen(t, greetAsSSH).Addr().String(),
	} {
		for _, kind := range inference.Kinds() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := newServer(t, inference.Spec{Kind: kind, URL: address, APIKey: "hunter2", ReadyTimeout: time.Hour}).Start(ctx, nil)
			if wantError(t, err, want); ctx.Err() != nil {
				t.Fatalf("%s waited at %s", kind, address)
			}
			cancel()
		}
	}
}

func TestMoreTimeIsNotAdvisedWhereNoServerIs(t *testing.T) {
	closed := listen(t, hangUp)
	closed.Close()
	for want, address := range map[string]string{
		"start the server":    "http://" + closed.Addr().String(),
		"http:// or https://": "https://" + listen(t, hangUp).Addr().String(),
	} {
		_, err := newServer(t, inference.Spec{Kind: "openai", URL: address, ReadyTimeout: time.Second}).Start(t.Context(), nil)
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "ready_timeout") {
			t.Error(err)
		}
	}
}
