package plan

import "testing"

func TestTheBuiltInSweepAsksOllamaForNoFixedLength(t *testing.T) {
	t.Setenv("OLLAMA_MODELS", t.TempDir())
	t.Setenv("OLLAMA_HOST", "127.0.0.1:1") // reading the plan connects to nothing
	p, err := ForModel("tiny", 128)
	if err != nil {
		t.Fatal(err)
	}
	if group := p.Test.Groups[0]; group.FixedLength {
		t.Errorf("got %+v", group)
	}
}
