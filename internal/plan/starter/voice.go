package starter

import (
	"bytes"
	"encoding/json"
)

// spokenCount questions have enough words to show a word error rate under 2 %.
const spokenCount = 24

// VoiceFile returns a prompt file in which each short question also names a clip. clips holds what each of those must say.
func VoiceFile() (file []byte, clips map[string]string) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	clips = map[string]string{}
	for _, p := range prompts()[:spokenCount] {
		line := struct {
			prompt
			Audio      string `json:"audio"`
			Transcript string `json:"transcript"`
		}{p, "clips/" + p.ID + ".wav", p.question}
		clips[line.Audio] = line.Transcript
		_ = encoder.Encode(line) // text always encodes, and a buffer takes it
	}
	return text.Bytes(), clips
}
