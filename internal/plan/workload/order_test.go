package workload

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/record/manifest"
)

func TestASampleTakesAllLengthsOfWhatTheWholeGroupSends(t *testing.T) {
	// The file is sorted with its longest prompts first, and the whole group sends only 16 of the 40.
	text := "id,prompt\n"
	for length := 40; length > 0; length-- {
		text += fmt.Sprintf("%d,%s\n", length, strings.Repeat("x", length))
	}
	s := sourceOf(t, "p.csv", text, manifest.Group{SampleOf: &manifest.Sampled{Requests: 16}})
	var got []string
	for range 3 {
		got = append(got, s.Client().Next().PromptID)
	}
	if want := []string{"33", "29", "37"}; !slices.Equal(got, want) {
		t.Errorf("it sends the lengths %v, want %v", got, want)
	}
}
