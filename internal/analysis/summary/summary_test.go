package summary

import (
	"encoding/json"
	"testing"
)

func TestNoVerdictIsNull(t *testing.T) {
	if text, _ := json.Marshal([]Verdict{"", Accepted}); string(text) != `[null,"accepted"]` {
		t.Errorf("got %s", text)
	}
}
