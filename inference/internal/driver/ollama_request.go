package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

const (
	ollamaChatPath  = "/api/chat"
	ollamaEmbedPath = "/api/embed"
	embeddingsPath  = "/v1/embeddings"
)

var (
	// runnerOptions load the model anew when they change.
	runnerOptions  = strings.Fields("num_ctx num_batch num_gpu main_gpu use_mmap num_thread draft_num_predict")
	samplerOptions = strings.Fields("num_keep seed num_predict top_k top_p min_p typical_p repeat_last_n temperature repeat_penalty " +
		"presence_penalty frequency_penalty stop")
)

func (o *ollama) Serves(route string) bool { return route == embeddingsPath }

func (o *ollama) RequestModel() string {
	model, _ := o.host.current()
	return model.Name
}

func (o *ollama) Do(ctx context.Context, call Call) trace.Request {
	client := o.config.Client
	if call.Route == embeddingsPath {
		return o.host.embed(ctx, call)
	}
	sent, err := call.withMissPrefix()
	if err != nil {
		return client.Unsent(call.ID, call.Ready, err)
	}
	fields, err := o.host.chatFields(sent)
	if err != nil {
		return client.Unsent(call.ID, call.Ready, err)
	}
	fields["truncate"] = false // refuse a prompt that does not fit, as llama-server does
	o.forbidShift(fields)
	read, finish := o.loads.readOllama()
	row := stream(ctx, client, sent, ollamaChatPath, "application/x-ndjson", fields, read)
	finish(&row)
	if row.Server != nil && row.CachedTokens == nil &&
		(o.mayBeMuchTemplate(row.Server.PromptTokens) || call.Cache != cacheMiss || call.FollowUp) {
		row.Server.PromptTokens = 0 // it counts the cached ones too, and up to 0.33.2 does not say how many they are
	}
	row.PromptCut = o.host.wasCut(ctx, call, fields, &row) // older versions ignore "truncate"
	explainRepeats(&row)
	return row
}

// mayBeMuchTemplate reports whether over a tenth of a prompt may be the template's opening, which stays
// cached even in a miss, with any system prompt in it. That is no longer than the shortest prompt, such as the probe.
func (o *ollama) mayBeMuchTemplate(tokens int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if tokens > 0 && (o.shortest == 0 || tokens < o.shortest) {
		o.shortest = tokens
	}
	return tokens < 10*o.shortest
}

// explainRepeats gives the cause of a reply that Ollama broke off because the model was stuck.
func explainRepeats(row *trace.Request) {
	const repeats, longestToken = 30, 32
	for size := 1; row.ErrorCode == trace.ErrorTruncated && size <= longestToken && size*repeats <= len(row.Answer); size++ {
		if strings.HasSuffix(row.Answer, strings.Repeat(row.Answer[len(row.Answer)-size:], repeats)) {
			row.Error += "; Ollama breaks off when the model repeats one token 30 times, which a repeat_penalty or a temperature may prevent"
			return
		}
	}
}

// chatFields puts a call in the form of Ollama's own API.
func (h *ollamaHost) chatFields(call Call) (map[string]any, error) {
	messages, err := ollamaMessages(call.messages())
	if err != nil {
		return nil, err
	}
	fields, options := h.fields(), map[string]any{"seed": call.seed()}
	maps.Copy(options, h.options)
	translate(call.Sampling, fields, options)
	if options["seed"] == noSeed {
		delete(options, "seed")
	}
	if call.MaxTokens > 0 {
		options["num_predict"] = call.MaxTokens
	}
	fields["messages"], fields["options"], fields["stream"] = messages, options, true
	return fields, nil
}

// translate sorts OpenAI's request fields into Ollama's fields and options, and
// returns the names of those that Ollama has no place for.
func translate(sampling, fields, options map[string]any) (lost []string) {
	for _, name := range slices.Sorted(maps.Keys(sampling)) {
		value := sampling[name]
		var text string
		isText := decode(value, &text)
		switch {
		case name == "stop" && isText:
			options[name] = []string{text}
		case name == "seed" && isText:
			options[name] = text
		case slices.Contains(samplerOptions, name):
			options[name] = value
		case slices.Contains([]string{"tools", "format", "think", "logprobs", "top_logprobs"}, name):
			fields[name] = value
		case name == "json_schema":
			fields["format"] = value
		case name == "reasoning_effort" && text == "none":
			fields["think"] = false
		case name == "reasoning_effort":
			fields["think"] = value
		case name == "tool_choice" && text == "auto":
		case name == "response_format" && translateFormat(value, fields):
		case name == "chat_template_kwargs" && translateThinking(value, fields):
		default:
			lost = append(lost, name)
		}
	}
	return lost
}

// decode reads a value as its JSON would be read. A json.RawMessage keeps the order of its keys.
func decode(value, into any) bool {
	text, err := json.Marshal(value)
	return err == nil && json.Unmarshal(text, into) == nil
}

func translateFormat(value any, fields map[string]any) bool {
	var format struct {
		Type       string
		Schema     json.RawMessage
		JSONSchema struct{ Schema json.RawMessage } `json:"json_schema"`
	}
	switch {
	case !decode(value, &format):
		return false
	case format.JSONSchema.Schema != nil:
		fields["format"] = format.JSONSchema.Schema
	case format.Schema != nil:
		fields["format"] = format.Schema
	case format.Type == "json_object":
		fields["format"] = "json"
	default:
		return format.Type == "text"
	}
	return true
}

func translateThinking(value any, fields map[string]any) bool {
	var arguments map[string]bool
	think, given := false, decode(value, &arguments)
	if given {
		think, given = arguments["enable_thinking"]
	}
	if given {
		fields["think"] = think
	}
	return given && len(arguments) == 1
}

type ollamaMessage struct {
	Role       string           `json:"role"`
	Content    string           `json:"content"`
	Thinking   string           `json:"thinking,omitempty"`
	Images     []string         `json:"images,omitempty"` // in base64
	ToolCalls  []ollamaToolCall `json:"tool_calls,omitempty"`
	ToolName   string           `json:"tool_name,omitempty"`
	ToolCallID string           `json:"tool_call_id,omitempty"`
}

type ollamaToolCall struct {
	ID       string `json:"id,omitempty"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

// ollamaMessages converts a chat from OpenAI's form.
func ollamaMessages(chat json.RawMessage) ([]ollamaMessage, error) {
	var turns []struct {
		ollamaMessage
		Content   json.RawMessage `json:"content"`
		Reasoning string          `json:"reasoning_content"`
	}
	if err := json.Unmarshal(chat, &turns); err != nil || len(turns) == 0 {
		return nil, errors.New("the messages are not a list of objects")
	}
	messages, called := make([]ollamaMessage, len(turns)), map[string]string{}
	for i, turn := range turns {
		message := turn.ollamaMessage
		if err := message.setContent(turn.Content); err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		if message.Role == "developer" {
			message.Role = "system"
		}
		if turn.Reasoning != "" {
			message.Thinking = turn.Reasoning
		}
		for j, call := range message.ToolCalls {
			called[call.ID] = call.Function.Name
			// OpenAI has the arguments as text, and Ollama as the object itself.
			if text := ""; json.Unmarshal(call.Function.Arguments, &text) == nil {
				if !json.Valid([]byte(text)) {
					text = "{}"
				}
				message.ToolCalls[j].Function.Arguments = json.RawMessage(text)
			}
		}
		if message.ToolName == "" && message.Role == "tool" {
			message.ToolName = called[message.ToolCallID]
		}
		messages[i] = message
	}
	return messages, nil
}

// setContent takes a text, or a list of texts and images.
func (m *ollamaMessage) setContent(content json.RawMessage) error {
	if len(content) == 0 || json.Unmarshal(content, &m.Content) == nil {
		return nil
	}
	var parts []struct {
		Type, Text string
		Image      struct{ URL string } `json:"image_url"`
	}
	if json.Unmarshal(content, &parts) != nil {
		return errors.New("its content is neither a text nor a list of parts")
	}
	for _, part := range parts {
		switch _, image, inline := strings.Cut(part.Image.URL, ";base64,"); {
		case part.Type == "text" && m.Content != "" && !strings.HasSuffix(m.Content, "\n"):
			m.Content += "\n" + part.Text
		case part.Type == "text":
			m.Content += part.Text
		case inline && strings.HasPrefix(part.Image.URL, "data:"):
			m.Images = append(m.Images, image)
		default:
			return fmt.Errorf("a part of type %q cannot be sent to Ollama, which takes texts and images in data: URLs", part.Type)
		}
	}
	return nil
}

func hasImages(messages []ollamaMessage) bool {
	return slices.ContainsFunc(messages, func(m ollamaMessage) bool { return len(m.Images) > 0 })
}

// embed uses Ollama's own route under either kind: OpenAI's cuts a long text, and cannot be told not to.
func (h *ollamaHost) embed(ctx context.Context, call Call) trace.Request {
	fields := h.fields()
	fields["input"], fields["truncate"] = call.Fields["input"], false
	if dimensions, given := call.Fields["dimensions"]; given {
		fields["dimensions"] = dimensions
	}
	validate := call.Validate
	call.Route, call.Validate = ollamaEmbedPath, func(body []byte, row *trace.Request) error {
		converted, err := asOpenAIEmbeddings(body)
		if err != nil || validate == nil {
			return err
		}
		return validate(converted, row)
	}
	return postFields(ctx, h.client, call, fields)
}

func asOpenAIEmbeddings(body []byte) ([]byte, error) {
	var reply struct {
		Embeddings []json.RawMessage
		Tokens     int `json:"prompt_eval_count"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, fmt.Errorf("the reply holds no embeddings: %s", wire.Brief(string(body)))
	}
	converted := append(make([]byte, 0, len(body)+64*len(reply.Embeddings)), `{"object":"list","data":[`...)
	for i, vector := range reply.Embeddings {
		if i > 0 {
			converted = append(converted, ',')
		}
		converted = fmt.Appendf(converted, `{"object":"embedding","index":%d,"embedding":%s}`, i, vector)
	}
	return fmt.Appendf(converted, `],"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}}`, reply.Tokens), nil
}

func (o *ollama) Foresee(call Call) []string {
	doubts := o.host.foresee(call)
	if lost := translate(call.Sampling, map[string]any{}, map[string]any{}); len(lost) > 0 && call.Route == "" {
		doubt := "Ollama has no request field for " + strings.Join(lost, ", ") + ", so that is not in force"
		if slices.ContainsFunc(lost, func(name string) bool { return slices.Contains(runnerOptions, name) }) {
			doubt += "; what concerns the whole model belongs in the engine's options"
		}
		doubts = append(doubts, doubt)
	}
	return doubts
}

// foresee holds under either kind.
func (h *ollamaHost) foresee(call Call) (doubts []string) {
	if call.Route != "" {
		return nil
	}
	if call.FixedLength {
		doubts = append(doubts, noFixedLength("Ollama"))
	}
	model, _ := h.current()
	if messages, _ := ollamaMessages(call.messages()); model.lacks("vision") && hasImages(messages) {
		doubts = append(doubts, "the model "+model.Name+" cannot read images, and Ollama leaves them out")
	}
	if call.Sampling["tools"] != nil && model.lacks("tools") {
		doubts = append(doubts, "the model "+model.Name+" cannot call tools, and Ollama refuses a request that has some")
	}
	return doubts
}
