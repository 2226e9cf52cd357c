package workload

import (
	"testing"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestAHistoryThatStopsGrowingWasCut(t *testing.T) {
	for counted, cut := range map[int]bool{400: true, 512: true, 530: false} {
		c := sourceOf(t, "p", `{"turns": ["One", "Two"]}`, manifest.Group{Via: manifest.ViaServer}).Client()
		c.Next().Finish(&trace.Request{Status: trace.StatusSuccess, Answer: "A", InputTokens: new(512)})
		notes := c.Next().Finish(&trace.Request{Status: trace.StatusSuccess, Answer: "A", InputTokens: &counted})
		if (len(notes) == 1 && notes[0].Reason == "history_exceeds_context") != cut {
			t.Errorf("%d tokens after 512 give %v", counted, notes)
		}
	}
}
