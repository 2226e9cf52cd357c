package workload

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

var chatKind = Kind{
	Name:     manifest.KindChat,
	Keys:     slices.Concat(selectionKeys, []string{"cache", "max_tokens", "length", "sampling", "input_tokens"}),
	Input:    promptsKey,
	Example:  promptsExample,
	Needs:    `"prompt", "messages" or "turns"`,
	lineKeys: slices.Concat([]string{"messages", "turns", "system"}, turnKeys),
	fromLine: readChat,
	own:      madeUpPrompts,
	warmup:   warmUpChat,
}

const warmupText = "Name three colours."

// warmUpChat adds the group's last image, if it has any: a vision encoder has a first use too.
func warmUpChat(s *Source) script {
	c := plainChat(warmupText)
	for _, index := range slices.Backward(s.selection.indexes) {
		if s.selection.set.prompts[index].flags&hasImages == 0 {
			continue
		}
		_, opened, _ := s.open(index, 0) // it was read without a fault before
		withImages := opened.(*chat)
		for _, t := range withImages.turns {
			if len(t.images) > 0 {
				c.images, c.turns[0].images = withImages.images, t.images[:1]
			}
		}
		break
	}
	return c
}

// chat is a prompt of one turn, or a conversation.
type chat struct {
	turns        []turn
	conversation bool
	system       string
	// ownSystem is set when the plan's system message is not to be added.
	ownSystem bool
	images    *imageStore

	// These move on with each turn.
	sent        int
	history     []json.RawMessage
	bytes       int      // of the text in history
	imagePaths  []string // of the images in history
	openCalls   []string // the ids of the tool calls in the last answer
	inputTokens int      // of the last turn
	// historyTokens are those of the last turn and its answer; 0 if not known.
	historyTokens int
}

// turn is one message of the user, with its own settings.
type turn struct {
	// messages is what the turn adds to the history: one message of the user, or a whole chat as it was written.
	messages []json.RawMessage
	user     int    // the index of the user's last message
	text     string // of that message
	bytes    int    // of the text in all of them

	images     []string
	maxTokens  int
	fields     map[string]any
	checks     checks
	toolResult string
}

func userTurn(text string) turn {
	return turn{messages: []json.RawMessage{message("user", text)}, text: text, bytes: len(text)}
}

// plainChat is one question with nothing added to it.
func plainChat(text string) *chat { return &chat{turns: []turn{userTurn(text)}, ownSystem: true} }

func message(role, content string) json.RawMessage {
	var out bytes.Buffer
	out.WriteString(`{"role":"` + role + `","content":`)
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(content) // text always encodes
	return append(bytes.TrimSuffix(out.Bytes(), []byte("\n")), '}')
}

func (c *chat) asked() string { return c.turns[len(c.turns)-1].text }

func (c *chat) describe(p *Prompt) {
	p.Bytes = int32(len(c.system))
	if c.conversation {
		p.Turns = uint8(len(c.turns))
	}
	for _, t := range c.turns {
		p.Bytes += int32(t.bytes)
		if t.checks.any() {
			p.flags |= hasChecks
		}
		if len(t.images) > 0 {
			p.flags |= hasImages
		}
	}
}

func (c *chat) request(s *Source, call *inference.Call) (int, error) {
	t := c.turns[c.sent]
	if c.sent++; c.sent == 1 {
		system := c.system
		if !c.ownSystem {
			system = s.traffic.inputs.System
		}
		if system != "" {
			c.add(len(system), message("system", system))
		}
	}
	// Servers refuse a history in which a tool call has no result.
	for _, id := range c.openCalls {
		result := cmp.Or(t.toolResult, "ok")
		c.add(len(result), encode(map[string]string{"role": "tool", "tool_call_id": id, "content": result}))
	}
	c.add(t.bytes, t.messages...)
	if len(t.images) > 0 {
		user := &c.history[len(c.history)-len(t.messages)+t.user]
		var err error
		if *user, err = c.images.attach(*user, t.images); err != nil {
			return 0, err
		}
		for _, name := range t.images {
			c.imagePaths = append(c.imagePaths, attachedPath(c.images.dir, name))
		}
	}
	call.Messages, call.Text, call.Images = jsonList(c.history), t.text, c.imagePaths
	call.MaxTokens, call.Sampling = cmp.Or(t.maxTokens, call.MaxTokens), merged(call.Sampling, t.fields)
	if c.sent == len(c.turns) {
		c.history = nil // no later turn needs it, and it may hold images
	}
	return c.bytes, nil
}

func (c *chat) add(textBytes int, messages ...json.RawMessage) {
	c.history, c.bytes = append(c.history, messages...), c.bytes+textBytes
}

// jsonList joins values without reading them again, as json.Marshal would.
func jsonList(values []json.RawMessage) json.RawMessage {
	size := 1
	for _, value := range values {
		size += len(value) + 1
	}
	list := append(make([]byte, 0, size), '[')
	for _, value := range values {
		list = append(append(list, value...), ',')
	}
	list[len(list)-1] = ']'
	return list
}

func (c *chat) reply(s *Source, row *trace.Request) []Note {
	notes := append(c.outgrown(s, row), c.foundAhead(s, row)...)
	if row.Status != trace.StatusSuccess {
		return notes
	}
	if t := c.turns[c.sent-1]; t.checks.any() {
		row.AnswerFaults = t.checks.faults(row.Answer, row.ToolCalls)
		row.AnswerPass, row.OnlyForbids = new(len(row.AnswerFaults) == 0), len(t.checks.expect) == 0 && !t.checks.json
	}
	if c.sent < len(c.turns) {
		c.addAnswer(row)
	}
	return notes
}

// addAnswer puts the server's real answer in the history.
func (c *chat) addAnswer(row *trace.Request) {
	c.openCalls = nil
	if len(row.ToolCalls) == 0 {
		c.add(len(row.Answer), message("assistant", row.Answer))
		return
	}
	size := len(row.Answer)
	var calls []any
	for i, call := range row.ToolCalls {
		// Some templates insist on nine letters and digits.
		id := fmt.Sprintf("call%03d%02d", c.sent, i)
		// Arguments that max_tokens cut short would make the server refuse every later turn.
		if !json.Valid([]byte(call.Arguments)) {
			call.Arguments = "{}"
		}
		c.openCalls, size = append(c.openCalls, id), size+len(call.Name)+len(call.Arguments)
		calls = append(calls, map[string]any{"id": id, "type": "function", "function": call})
	}
	c.add(size, encode(map[string]any{"role": "assistant", "content": row.Answer, "tool_calls": calls}))
}

// outgrown tells when a conversation's history no longer fits the server's context.
func (c *chat) outgrown(s *Source, row *trace.Request) []Note {
	before := c.inputTokens
	if row.InputTokens != nil {
		c.inputTokens = *row.InputTokens
	}
	complaint := strings.ToLower(row.Error)
	var sign string
	switch {
	case c.sent == 1:
		return nil
	case row.Status == trace.StatusError && slices.ContainsFunc(contextComplaints, func(words string) bool {
		return strings.Contains(complaint, words)
	}):
		sign = "the server refused it"
		row.Error = "the conversation's history outgrew the context: " + row.Error
	case row.Status != trace.StatusSuccess || s.group.Via != manifest.ViaServer: // a product may trim its history by design
		return nil
	case row.InputTokens != nil && before > 0 && c.inputTokens <= before: // equal if it cuts to a fixed length
		sign = fmt.Sprintf("the server counted %d input tokens after %d in the turn before, so it seems to drop old text",
			c.inputTokens, before)
	case row.FinishReason == "length" && row.OutputTokens != nil && *row.OutputTokens < row.MaxTokens:
		sign = "the answer was cut before max_tokens"
	default:
		return nil
	}
	return []Note{{"history_exceeds_context", fmt.Sprintf("the history of the conversation %q outgrew the context at turn %d: %s; "+
		"give each slot a larger context, or use fewer turns or a lower max_tokens", row.PromptID, c.sent, sign)}}
}

// foundAhead tells when a turn found more than its own history in the cache. Only
// another play of the same conversation, in another slot, can have put that there.
func (c *chat) foundAhead(s *Source, row *trace.Request) []Note {
	const templateTokens = 8 // that end an answer and open the next message
	history := c.historyTokens
	if c.historyTokens = 0; row.InputTokens != nil && row.OutputTokens != nil {
		c.historyTokens = *row.InputTokens + *row.OutputTokens
	}
	if s.group.Cache != manifest.CacheMiss || history == 0 || row.CachedTokens == nil || *row.CachedTokens <= history+templateTokens {
		return nil
	}
	return []Note{{"conversation_cached",
		fmt.Sprintf("turn %d of the conversation %q found %d tokens in the cache, although its history has %d: "+
			"another play of it was still there, which flatters TTFT; give the group more conversations than the server has slots",
			c.sent, row.PromptID, *row.CachedTokens, history)}}
}

// contextComplaints are the words in which servers refuse a prompt that is too long.
var contextComplaints = []string{
	"context size", "context length", "context window", "context_length", "context_size",
	"maximum context", "prompt is too long", "max_model_len",
}
