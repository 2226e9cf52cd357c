package product

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"edgesoak/inference"
)

// question is the line that a resident product reads for each request.
type question struct {
	ID           string          `json:"id"`
	Prompt       string          `json:"prompt"`
	Messages     json.RawMessage `json:"messages,omitempty"`
	Conversation string          `json:"conversation_id,omitempty"`
	Images       []string        `json:"images,omitempty"`
	Audio        string          `json:"audio,omitempty"`
	MaxTokens    int             `json:"max_tokens"`
	Seed         int64           `json:"seed"`
	Sampling     map[string]any  `json:"sampling,omitempty"`
	ServerURL    string          `json:"server_url,omitempty"`
	ListenURL    string          `json:"listen_url,omitempty"`
	SpeakURL     string          `json:"speak_url,omitempty"`
}

// chatOf returns a call's messages if there is more to them than its Text.
func chatOf(call inference.Call) json.RawMessage {
	var messages []struct{}
	if len(call.Images) == 0 && (json.Unmarshal(call.Messages, &messages) != nil || len(messages) < 2) {
		return nil
	}
	return call.Messages
}

// withoutImages leaves out the images of a chat, for a product that gets them as files.
func withoutImages(chat json.RawMessage) json.RawMessage {
	var messages []map[string]json.RawMessage
	if json.Unmarshal(chat, &messages) != nil {
		return chat
	}
	for _, message := range messages {
		var parts []map[string]json.RawMessage
		if json.Unmarshal(message["content"], &parts) == nil && parts != nil {
			parts = slices.DeleteFunc(parts, func(part map[string]json.RawMessage) bool { return part["image_url"] != nil })
			message["content"], _ = json.Marshal(parts) // it came from JSON
		}
	}
	chat, _ = json.Marshal(messages)
	return chat
}

func encodeQuestion(call inference.Call, serverURL string) ([]byte, error) {
	q := question{
		ID: call.ID, Prompt: call.Text, Messages: chatOf(call), Conversation: call.Conversation, Images: call.Images,
		MaxTokens: call.MaxTokens, Seed: call.Seed, Sampling: call.Sampling, ServerURL: serverURL,
		Audio: call.Audio, ListenURL: call.ListenURL, SpeakURL: call.SpeakURL,
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(q)
	return line.Bytes(), err
}

// replyLine is a line that a resident product writes.
type replyLine struct {
	Ready bool    `json:"ready"`
	ID    string  `json:"id"`
	Text  string  `json:"text"`
	Done  bool    `json:"done"`
	Error *string `json:"error"`

	InputTokens  *int   `json:"input_tokens"`
	CachedTokens *int   `json:"cached_tokens"`
	OutputTokens *int   `json:"output_tokens"`
	FinishReason string `json:"finish_reason"`
}

// parseReply reads a line. With an error it still gives the id, where it can.
func parseReply(text []byte) (replyLine, error) {
	var line replyLine
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &line); err != nil {
		return replyLine{ID: line.ID}, err
	}
	for _, count := range []*int{line.InputTokens, line.CachedTokens, line.OutputTokens} {
		if count != nil && (*count < 0 || *count > maxTokens) {
			return replyLine{ID: line.ID}, errors.New("a count of tokens is out of range")
		}
	}
	if line.ID == "" && !line.Ready {
		return replyLine{}, errors.New("it has no id")
	}
	return line, nil
}
