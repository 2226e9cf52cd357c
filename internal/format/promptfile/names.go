package promptfile

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// key is one of edgesoak's own names.
type key struct {
	name  string
	shape shape
	// main is set if a line with only this key has something to send.
	main bool
	// otherNames are those that published files use for it, the likeliest first.
	// Their letter case and punctuation do not matter.
	otherNames string
}

// shape says how a table's cell becomes a value.
type shape int

const (
	asText shape = iota
	asNumber
	asFlag
	asList // as JSON, or with an item on each line of the cell
	asTextOrList
	asJSON
)

// knownKeys is the table of names.
var knownKeys = []key{
	{"id", asText, false, "question_id prompt_id task_id conversation_id session_id sample_id unique_id uid qid idx"},
	{"class", asText, false, "category subject task_type"},
	{"messages", asJSON, true, "conversation"},
	{"turns", asList, true, ""},
	{"prompt", asText, true, "instruction question problem user_prompt text content message utterance request prompts questions queries"},
	{"system", asText, false, "system_prompt system_message"},
	{"context", asText, false, ""},
	{"reference", asText, false, "reference_answer expected_answer expected_output answer answers output response completion target " +
		"ground_truth solution canonical_solution"},
	{"prefill", asFlag, false, ""},
	{"tools", asJSON, false, "functions function"},
	{"max_tokens", asNumber, false, "output_length output_len output_tokens max_new_tokens"},
	{"at_s", asNumber, false, ""},
	{"fields", asJSON, false, ""},
	{"images", asList, false, ""},
	{"expect", asList, false, ""},
	{"forbid", asList, false, ""},
	{"expect_json", asFlag, false, ""},
	{"input", asTextOrList, true, ""},
	{"query", asText, true, ""},
	{"documents", asList, false, ""},
	{"audio", asText, true, "audio_filepath audio_path audio_file wav_filename wav"},
	{"transcript", asText, false, "transcription sentence"},
}

// lengthNames mark a trace of a server's load, from which the text has been taken out.
var lengthNames = []string{"input_length", "input_len", "input_tokens", "prompt_len", "prompt_tokens", "request_tokens", "context_tokens"}

var errOnlyLengths = errors.New("this holds the lengths of prompts and no text, so there is nothing to send; " +
	"for made-up prompts of given lengths, write input_tokens = [128, 512] in the group and name no prompt file")

// names is the table of names as it applies to one file.
type names struct {
	keys []key
	// columns holds the plan's own choices, by key.
	columns map[string]string
	// byOtherName finds a key by a folded other name, and ranks that name among the key's.
	byOtherName map[string]otherName
}

type otherName struct {
	key  string
	rank int
}

func newNames(o Options) names {
	n := names{keys: slices.Clone(knownKeys), columns: o.Columns, byOtherName: map[string]otherName{}}
	for _, name := range o.Keys {
		if n.find(name) == nil {
			n.keys = append(n.keys, key{name: name, main: true})
		}
	}
	for _, k := range n.keys {
		for rank, name := range strings.Fields(k.otherNames) {
			n.byOtherName[usertext.Fold(name)] = otherName{k.name, rank}
		}
	}
	return n
}

// KeyNames lists the keys that a line may have, and that Columns may name.
func (o Options) KeyNames() (list []string) {
	for _, k := range newNames(o).keys {
		list = append(list, k.name)
	}
	return list
}

func (n names) find(name string) *key {
	if at := slices.IndexFunc(n.keys, func(k key) bool { return k.name == name }); at >= 0 {
		return &n.keys[at]
	}
	return nil
}

// chosenKey returns the key for which the plan names a column, or "".
func (n names) chosenKey(name string) string {
	for _, key := range slices.Sorted(maps.Keys(n.columns)) {
		if sameName(n.columns[key], name) {
			return key
		}
	}
	return ""
}

func sameName(a, b string) bool {
	return usertext.Fold(a) == usertext.Fold(b) && strings.HasPrefix(a, "_") == strings.HasPrefix(b, "_")
}

// meaning returns the key that a name stands for, or nil.
func (n names) meaning(name string) *key {
	if chosen := n.chosenKey(name); chosen != "" || strings.HasPrefix(name, "_") {
		return n.find(chosen)
	}
	if own := n.find(name); own != nil {
		return own
	}
	return n.find(n.byOtherName[usertext.Fold(name)].key)
}

// translate puts a prompt under edgesoak's own keys, and takes the others out.
func (n names) translate(p *Prompt) error {
	n.applyColumns(p)
	if err := p.convertForeign(n); err != nil {
		return err
	}
	n.borrow(p)
	if err := p.settle(n); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(p.Keys)) {
		if n.find(name) == nil {
			if delete(p.Keys, name); !strings.HasPrefix(name, "_") {
				p.Unread = append(p.Unread, name)
			}
		}
	}
	if !n.hasMain(p.Keys) && usertext.FindColumn(p.Unread, lengthNames...) >= 0 {
		return errOnlyLengths
	}
	return nil
}

func (n names) hasMain(keys Keys) bool {
	return slices.ContainsFunc(n.keys, func(k key) bool { return k.main && keys[k.name] != nil })
}

// chatKeys are the ways to write what a chat sends. A line has one of them.
var chatKeys = []string{"prompt", "messages", "turns", "conversations"}

func (n names) applyColumns(p *Prompt) {
	chosen := Keys{}
	for _, name := range slices.Sorted(maps.Keys(p.Keys)) {
		if key := n.chosenKey(name); key != "" {
			chosen[key], p.Borrowed[key] = p.Keys[name], name
			delete(p.Keys, name)
		}
	}
	// What the plan has replaced is not read, even on a line that lacks the plan's column.
	for key := range n.columns {
		if delete(p.Keys, key); slices.Contains(chatKeys, key) {
			maps.DeleteFunc(p.Keys, func(name string, _ json.RawMessage) bool { return slices.Contains(chatKeys, name) })
		}
	}
	maps.Copy(p.Keys, chosen)
}

// borrow fills each key that the line lacks from the likeliest of its other names.
func (n names) borrow(p *Prompt) {
	best := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p.Keys)) {
		other, known := n.byOtherName[usertext.Fold(name)]
		if !known || strings.HasPrefix(name, "_") || n.find(name) != nil {
			continue
		}
		if best[other.key] == "" || other.rank < n.byOtherName[usertext.Fold(best[other.key])].rank {
			best[other.key] = name
		}
	}
	for _, k := range n.keys {
		taken := func(key string) bool { return p.Keys[key] != nil || n.columns[key] != "" }
		name := best[k.name]
		if name == "" || taken(k.name) || slices.Contains(chatKeys, k.name) && slices.ContainsFunc(chatKeys, taken) {
			continue
		}
		// These describe a chat, and mean something else beside a text to embed or to rank.
		if slices.Contains([]string{"system", "tools", "max_tokens"}, k.name) && !slices.ContainsFunc(chatKeys, taken) {
			continue
		}
		p.rename(name, k.name)
	}
}

func (p *Prompt) rename(name, key string) {
	p.Keys[key], p.Borrowed[key] = p.Keys[name], name
	delete(p.Keys, name)
}
