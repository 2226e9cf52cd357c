package chat

import "bytes"

// absent stands for a number that an event does not give.
const absent = -1

// chunk is what one event says. Its slices point into the event, and its
// strings are still escaped.
type chunk struct {
	content   []byte
	reasoning []byte
	toolCall  bool
	toolCalls []byte // the whole array
	finish    []byte
	model     []byte
	failed    bool
	last      bool // it is also the end marker
	// notANumber is set if the token's probability is null, which is how a server writes NaN.
	notANumber bool

	// From "usage".
	promptTokens, cachedTokens, outputTokens, reasoningTokens float64
	// From llama.cpp's "timings".
	cacheN, promptN, promptMS, predictedN, predictedMS, draftN float64
}

func (c *chunk) reset() {
	*c = chunk{
		promptTokens: absent, cachedTokens: absent, outputTokens: absent,
		cacheN: absent, promptN: absent, promptMS: absent, predictedN: absent, predictedMS: absent,
	}
}

// parse reports whether data is a JSON object.
func (c *chunk) parse(data []byte) bool {
	c.reset()
	s := scanner{text: data}
	if s.peek() != '{' {
		return false
	}
	var native nativeChunk
	s.object(func(key []byte) {
		switch string(key) {
		case "choices":
			s.array(func() { c.choice(&s) })
		case "model":
			c.model = s.string()
		case "usage":
			c.usage(&s)
		case "timings":
			c.timings(&s)
		case "error":
			value := s.skip()
			c.failed = c.failed || string(value) != "null" && string(value) != "false" && string(value) != `""`
		case "object":
			if string(s.string()) == "error" { // vLLM before 0.10
				c.failed = true
			}
		default:
			native.member(c, &s, key)
		}
	})
	native.apply(c)
	return s.whole()
}

// nativeChunk holds the fields of llama.cpp's own /completion route, which a
// product's front may pass on as they are.
type nativeChunk struct {
	stop                 bool
	stopType             []byte
	predicted, evaluated float64
}

var finishLength, finishStop = []byte("length"), []byte("stop")

func (n *nativeChunk) member(c *chunk, s *scanner, key []byte) {
	switch string(key) {
	case "content":
		c.text(s)
	case "stop":
		n.stop = string(s.skip()) == "true"
	case "stop_type":
		n.stopType = s.string()
	case "tokens_predicted":
		n.predicted = s.number()
	case "tokens_evaluated":
		n.evaluated = s.number()
	default:
		s.skip()
	}
}

func (n *nativeChunk) apply(c *chunk) {
	// A progress event carries the count of the request before.
	if n.predicted > 0 && (n.stop || len(c.content) > 0) {
		c.outputTokens, c.promptTokens = n.predicted, n.evaluated
	}
	if n.stop && string(n.stopType) == "limit" {
		c.finish = finishLength
	} else if n.stop {
		c.finish = finishStop
	}
}

func (c *chunk) choice(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "delta":
			c.delta(s)
		case "text":
			c.text(s)
		case "logprobs":
			c.notANumber = firstLogprobIsNull(s.skip())
		case "finish_reason":
			c.finish = s.string()
		default:
			s.skip()
		}
	})
}

// firstLogprobIsNull looks at the token that was written. The others in its list may be impossible, and so null too.
func firstLogprobIsNull(logprobs []byte) bool {
	_, value, found := bytes.Cut(logprobs, []byte(`"logprob":`))
	return found && bytes.HasPrefix(bytes.TrimSpace(value), []byte("null"))
}

func (c *chunk) delta(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "content", "refusal":
			c.text(s)
		case "reasoning_content", "reasoning", "thinking":
			if text := s.string(); len(text) > 0 {
				c.reasoning = text
			}
		case "tool_calls":
			start := s.at
			s.array(func() {
				c.toolCall = true
				s.skip()
			})
			c.toolCalls = s.text[start:s.at]
		default:
			s.skip()
		}
	})
}

func (c *chunk) text(s *scanner) {
	if text := s.string(); len(text) > 0 {
		c.content = text
	}
}

func (c *chunk) usage(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "prompt_tokens":
			c.promptTokens = s.number()
		case "completion_tokens":
			c.outputTokens = s.number()
		case "reasoning_tokens": // SGLang's place for them
			c.reasoningTokens = max(c.reasoningTokens, s.number())
		case "completion_tokens_details":
			s.object(func(key []byte) {
				if value := s.number(); string(key) == "reasoning_tokens" {
					c.reasoningTokens = max(c.reasoningTokens, value)
				}
			})
		case "prompt_cache_hit_tokens", "cached_tokens": // DeepSeek's and Moonshot's places for them
			c.cachedTokens = max(c.cachedTokens, s.number())
		case "prompt_tokens_details":
			s.object(func(key []byte) {
				if value := s.number(); string(key) == "cached_tokens" {
					c.cachedTokens = max(c.cachedTokens, value)
				}
			})
		default:
			s.skip()
		}
	})
}

func (c *chunk) timings(s *scanner) {
	s.object(func(key []byte) {
		switch string(key) {
		case "cache_n":
			c.cacheN = s.number()
		case "prompt_n":
			c.promptN = s.number()
		case "prompt_ms":
			c.promptMS = s.number()
		case "predicted_n":
			c.predictedN = s.number()
		case "draft_n":
			c.draftN = s.number()
		case "predicted_ms":
			c.predictedMS = s.number()
		default:
			s.skip()
		}
	})
}
