package llama

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"

	"edgesoak/internal/plan/starter"
)

// answerText is what the simulated model says, a word a token, over and over.
const answerText = "This answer comes from a simulated model . Switch the unit off , wait ten seconds , and switch it on again . " +
	"If the warning light stays on , check the filter and the door seal , then call the service desk ."

// saladText is what a model with shuffled weights picks its words from.
const saladText = "reformer sulfate dock prefixes omy ford ciplinary oliosis pen orption tough ensocied further quartzite umbra"

// answerWords opens the answer to a starter question with its subject, which is what its check asks of a working model.
func answerWords(question string) []string {
	if subject := starter.Subject(question); subject != "" {
		return strings.Fields("Subject: " + subject + " . " + answerText)
	}
	return strings.Fields(answerText)
}

func saladPiece(request, nth int) string {
	words := strings.Fields(saladText)
	return " " + words[int(crc32.ChecksumIEEE(fmt.Append(nil, request, nth))>>8)%len(words)]
}

// wordBytes is how much of a word one token holds; it gives English about 1.3 tokens a word.
const wordBytes = 6

const (
	beginOfText = 1
	imageTokens = 64
)

var specialTokens = []string{"<|im_start|>", "<|im_end|>"}

type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

// text returns a message's content, which is a string or a list of parts.
func (m message) text() (text string) {
	var parts []struct {
		Text  string
		Image struct{ URL string } `json:"image_url"`
	}
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, part := range parts {
			if text += part.Text; part.Image.URL != "" {
				text += strings.Repeat(fmt.Sprintf(" %05x ", crc32.ChecksumIEEE([]byte(part.Image.URL))>>12), imageTokens)
			}
		}
	}
	return text
}

func applyTemplate(messages []message) string {
	var prompt strings.Builder
	for _, m := range messages {
		prompt.WriteString(specialTokens[0] + m.Role + "\n" + m.text() + specialTokens[1] + "\n")
	}
	return prompt.String() + specialTokens[0] + "assistant\n"
}

func tokenize(text string, addSpecial bool) []int32 {
	tokens := []int32{}
	if addSpecial {
		tokens = append(tokens, beginOfText)
	}
	for i, special := range specialTokens {
		text = strings.ReplaceAll(text, special, " "+string(rune(i+2))+" ")
	}
	for word := range strings.FieldsSeq(text) {
		for ; word != ""; word = word[min(wordBytes, len(word)):] {
			tokens = append(tokens, 2+int32(crc32.ChecksumIEEE([]byte(word[:min(wordBytes, len(word))]))>>12))
		}
	}
	return tokens
}

// answerPiece returns the text of an answer's nth token, counted from 0.
func answerPiece(words []string, nth int) string {
	word := words[nth%len(words)]
	if nth == 0 || word == "." || word == "," {
		return word
	}
	return " " + word
}
