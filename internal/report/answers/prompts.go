package answers

import (
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/promptfile"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// largestCopy is the size limit of the largest input that a run copies.
const largestCopy = 32 << 20

// readPrompts finds what each of these requests asked, by its id, in the copies of the inputs that
// the run's folder holds. A copy that is missing or damaged costs only its texts.
func readPrompts(run *analysis.Run, requests []*metrics.Request) map[string]string {
	asked := map[string]string{}
	fromFile := map[string][]*metrics.Request{} // by the prompt's id
	for _, r := range requests {
		switch group := run.Manifest.Test.Find(r.Group); {
		case group == nil:
		case group.InputTokens > 0:
			asked[r.ID] = fmt.Sprintf("(a made-up text of %d tokens)", group.InputTokens)
		case group.Kind == manifest.KindDecision:
			if file := readCopy(run.Record.Dir, "decision-"+usertext.SafeName(r.PromptID, "file")); file != nil {
				asked[r.ID] = file.Text
			}
		default:
			fromFile[r.PromptID] = append(fromFile[r.PromptID], r)
		}
	}
	if len(fromFile) == 0 {
		return asked
	}
	for prompt := range copiedPrompts(run) {
		for _, r := range fromFile[prompt.ID] {
			asked[r.ID] = askedIn(prompt.Keys, r)
		}
		if delete(fromFile, prompt.ID); len(fromFile) == 0 {
			break
		}
	}
	return asked
}

func copiedPrompts(run *analysis.Run) iter.Seq[promptfile.Prompt] {
	return func(yield func(promptfile.Prompt) bool) {
		copied := readCopy(run.Record.Dir, "prompts")
		if copied == nil {
			return
		}
		file, fault := promptfile.Open(copied, promptfile.Options{Columns: run.Manifest.Test.PromptColumns})
		if fault != nil {
			return
		}
		for prompt, err := range file.Prompts() {
			if err == nil && !yield(prompt) {
				return
			}
		}
	}
}

// ownKeys are what a kind of request sends of a line, if the line has them.
var ownKeys = map[string][]string{"embedding": {"input"}, "rerank": {"query", "documents"}}

// askedIn returns the user's words in a line of the prompt file. Of a chat, that is the user's last message.
func askedIn(keys promptfile.Keys, r *metrics.Request) string {
	line := map[string]any{}
	for key, value := range keys {
		var decoded any
		_ = json.Unmarshal(value, &decoded) // the file's reader gives only valid JSON
		line[key] = decoded
	}
	if slices.Contains(r.Traits.Texts, metrics.Heard) {
		return strings.TrimSpace(textOf(line["transcript"]) + " (" + textOf(line["audio"]) + ")")
	}
	var parts []any
	for _, key := range ownKeys[r.Traits.Name] {
		parts = append(parts, line[key])
	}
	if own := textOf(parts); own != "" {
		return own
	}
	said := line["prompt"]
	if turns, _ := line["turns"].([]any); len(turns) > 0 {
		said = turns[min(max(int(r.ConversationTurn), 1), len(turns))-1]
	}
	messages, _ := line["messages"].([]any)
	for _, item := range messages {
		if message, _ := item.(map[string]any); message["role"] == "user" {
			said = message
		}
	}
	if images := textOf(line["images"]); images != "" {
		return textOf(said) + "\n(images: " + strings.ReplaceAll(images, "\n", ", ") + ")"
	}
	return textOf(said)
}

// textOf returns the text in a turn, a message, a part of one, or a list of those.
func textOf(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case map[string]any:
		return textOf([]any{v["prompt"], v["content"], v["text"]})
	case []any:
		var lines []string
		for _, item := range v {
			if text := textOf(item); text != "" {
				lines = append(lines, text)
			}
		}
		return strings.Join(lines, "\n")
	}
	return ""
}

// readCopy returns the folder's file that has a name, with any ending, or nil.
func readCopy(dir, name string) *usertext.File {
	entries, _ := os.ReadDir(dir) // the run was read from it
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())) == name {
			file, _ := usertext.Read(filepath.Join(dir, entry.Name()), largestCopy)
			return file
		}
	}
	return nil
}
