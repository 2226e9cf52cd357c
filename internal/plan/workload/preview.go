package workload

import (
	"encoding/json"
	"fmt"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// Preview words the first request that a group takes from the prompt file, as it will be sent.
// It returns "" for a group that takes none.
func (in *Inputs) Preview(group manifest.Group) string {
	const longest, mostMessages = 300, 6
	s := in.Select(group)
	if !s.FromFile || s.Len() == 0 {
		return ""
	}
	client := NewTraffic(in, 0, false).Source(group).Client()
	r := client.Next()
	l, err := in.Prompts.line(in.Prompts.prompts[client.index], int(client.index))
	if r.Err != nil || err != nil {
		return "" // the run tells of a file that has changed
	}
	lines := []string{fmt.Sprintf("group %s has %s, and starts with line %d (id %s, class %s)",
		group.Name, human.Count(s.Len(), "prompt"), in.Prompts.prompts[client.index].Line, r.PromptID, r.Class)}
	add := func(label, text string) {
		lines = append(lines, fmt.Sprintf("%s: %q", label, human.Clip(text, longest)))
	}
	var messages []struct {
		Role    string
		Content json.RawMessage
	}
	_ = json.Unmarshal(r.Call.Messages, &messages) // only a chat has any
	for i, message := range messages {
		if text, _ := contentText(message.Content); i < mostMessages-1 || i == len(messages)-1 {
			add(message.Role, text)
		} else if i == mostMessages-1 {
			lines = append(lines, "…")
		}
	}
	fields := r.Call.Fields
	if len(messages) > 0 {
		fields = merged(r.Call.Sampling, map[string]any{"max_tokens": r.Call.MaxTokens})
	}
	if len(fields) > 0 {
		lines = append(lines, "with: "+human.Clip(string(encode(fields)), longest))
	}
	if len(r.Call.Images) > 0 {
		lines = append(lines, "images: "+strings.Join(r.Call.Images, ", "))
	}
	if r.Call.Audio != "" {
		lines = append(lines, "audio: "+r.Call.Audio)
	}
	if client.turns > 1 {
		lines = append(lines, "then "+human.Count(client.turns-1, "more turn"))
	}
	if l.reference != nil {
		lines = append(lines, "reference answer, not sent: "+human.Clip(string(l.reference), longest))
	}
	return strings.Join(lines, "\n")
}
