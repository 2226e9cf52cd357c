package chat

import (
	"bytes"

	"edgesoak/trace"
)

// ReadOllama is like [Read] for Ollama's own stream, which has one JSON object a line.
func ReadOllama(source Source, row *trace.Request) error {
	r := reading{tally: newTally(row.MaxTokens), ollama: true}
	r.events.eachLine = true
	return r.read(source, row)
}

// parseOllama reports whether data is a JSON object.
func (c *chunk) parseOllama(data []byte) bool {
	c.reset()
	s := scanner{text: data}
	if s.peek() != '{' {
		return false
	}
	// The last line leaves out a count or a duration that is 0.
	promptMS, outputMS := 0.0, 0.0
	s.object(func(key []byte) {
		switch string(key) {
		case "message":
			c.delta(&s)
		case "done":
			c.last = string(s.skip()) == "true"
		case "done_reason":
			c.finish = s.string()
		case "prompt_eval_count":
			c.promptTokens = s.number()
		case "prompt_eval_cached_count":
			c.cachedTokens = s.number()
		case "eval_count":
			c.outputTokens = s.number()
		case "prompt_eval_duration":
			promptMS = s.nanosecondsAsMS()
		case "eval_duration":
			outputMS = s.nanosecondsAsMS()
		case "error":
			c.failed = !bytes.Equal(s.skip(), []byte("null"))
		default:
			s.skip()
		}
	})
	if c.last && promptMS > 0 {
		c.promptN, c.promptMS, c.predictedN, c.predictedMS = c.promptTokens, promptMS, c.outputTokens, outputMS
		// The count is of the whole prompt, and the duration only of what was not cached.
		if c.cachedTokens != absent && c.promptTokens != absent {
			c.promptN = max(0, c.promptTokens-c.cachedTokens)
		}
	}
	return s.whole()
}
