//go:build llama

package llamacpp

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"edgesoak/trace"
)

// exampleFolder copies the docs' example product, and returns its plan for the tiny model.
func exampleFolder(t *testing.T) (folder, string) {
	t.Helper()
	f := newFolder(t)
	if err := os.Remove(f.path("prompts.jsonl")); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(f.dir, os.DirFS("../../../docs/examples/product")); err != nil {
		t.Fatal(err)
	}
	plan, err := os.ReadFile(f.path("plan.toml"))
	if err != nil {
		t.Fatal(err)
	}
	return f, strings.NewReplacer("model.gguf", "tiny.gguf", `"-c"`, `"-t", "1", "-c"`).Replace(string(plan))
}

func TestTheExampleProductIsMeasuredBothWays(t *testing.T) {
	for name, change := range map[string]*strings.Replacer{
		"a process for each request": strings.NewReplacer(),
		"resident":                   strings.NewReplacer(`"0.2"]`, `"0.2", "--resident"]`+"\nresident = true"),
	} {
		t.Run(name, func(t *testing.T) {
			f, plan := exampleFolder(t)
			o := f.run(change.Replace(plan)).wantExit(0)
			server, product := o.group("server"), o.group("product")
			if o.summary.Verdict != "accepted" || o.summary.Scope != "product" || server.Success != 6 || product.Success != 6 {
				t.Fatalf("%s at scope %s\n%s", o.summary.Verdict, o.summary.Scope, o.stdout)
			}
			if server.FirstVisibleMS != nil || len(server.Spans) > 0 || server.Boundary == product.Boundary {
				t.Errorf("the server's figures are mixed with the product's: %+v", server)
			}
			if product.Background["camera"] == nil || o.summary.Idle.Background["camera"] == nil {
				t.Errorf("the camera has no frames in the group, or none in the idle baseline\n%s", o.stdout)
			}
			retrieval := product.Spans["retrieval"]
			if retrieval == nil || retrieval.N != 6 || retrieval.Min < 200 || product.FirstVisibleMS == nil || product.FirstVisibleMS.N != 6 {
				t.Fatalf("retrieval %+v, first visible %+v", retrieval, product.FirstVisibleMS)
			}
			t.Logf("retrieval %+v; TTFT %.1f ms direct and %.1f through the product; first visible %.1f",
				*retrieval, server.TTFTMS.P50, product.TTFTMS.P50, product.FirstVisibleMS.P50)
			for _, request := range o.requestsOf("product") {
				span := spanOf(o, request.ID)
				if span["start_ms"] < request.SentMS || span["end_ms"] > *request.FirstContentMS ||
					*request.FirstVisibleMS < span["end_ms"] || *request.FirstVisibleMS > request.DoneMS || *request.OutputTokens != 32 {
					t.Errorf("the span %v is out of order with %+v", span, request)
				}
			}
		})
	}
}

func spanOf(o *outcome, request string) map[string]float64 {
	for _, event := range o.events {
		if event.Kind == trace.EventMark && event.RequestID == request && event.Reason == "span" {
			return event.Values
		}
	}
	return nil
}

func TestMarksFromAShellAndFromC(t *testing.T) {
	f, plan := exampleFolder(t)
	if output, err := exec.Command("gcc", "-o", f.path("hello"), f.path("marks.c")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	f.write("ask.py", `#!/bin/sh -e
"$EDGESOAK_BINARY" mark begin retrieval
sleep 0.1
"$EDGESOAK_BINARY" mark end retrieval
./hello
`)
	product := f.run(plan).wantExit(0).group("product")
	retrieval, visible := product.Spans["retrieval"], product.FirstVisibleMS
	if retrieval == nil || visible == nil || retrieval.N != 6 || visible.N != 6 || retrieval.Min < 100 || visible.Min < retrieval.Min {
		t.Errorf("retrieval %+v, first visible %+v", retrieval, visible)
	}
}
