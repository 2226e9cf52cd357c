package plan

import (
	"os"
	"testing"

	"edgesoak/internal/record/manifest"
)

// The id is the one that the first release gave these files.
func TestAReleasedPlanKeepsItsTestID(t *testing.T) {
	const want = "c26ef5e4013fff82a839c7ac7e425cad574abfe137ff652a1a33bf625eaf624b"
	text, err := os.ReadFile("testdata/released.toml")
	if err != nil {
		t.Fatal(err)
	}
	p := loadWith(t, string(text), map[string]string{
		"prompts.jsonl": `{"id":"a","class":"short","prompt":"Hi","expect":"x"}` + "\n" +
			`{"class":"long","messages":[{"role":"user","content":"Ho"}]}` + "\n",
		"refund.json": `{"state": "The pump rattles.", "questions": {"fault": {"type": "noul", "instructions": "Is it broken?"}}}`,
	})
	m := manifest.Manifest{Test: p.Test}
	if err := m.Stamp(); err != nil || m.TestID != want {
		t.Errorf("the test_id is %s (%v): a new field may enter it only when it is used", m.TestID, err)
	}
}
