package chat

import (
	"strings"

	"edgesoak/trace"
)

// maxToolCalls bounds the calls kept of one reply.
const maxToolCalls = 64

// toolCalls puts together the calls that a stream delivers in pieces.
type toolCalls struct {
	calls []toolCall
	bytes int
}

type toolCall struct {
	index           float64
	name, arguments []byte
}

// add takes the "tool_calls" array of one event.
func (t *toolCalls) add(array []byte) {
	s := scanner{text: array}
	s.array(func() {
		index := float64(absent)
		var name, arguments []byte
		s.object(func(key []byte) {
			switch string(key) {
			case "index":
				index = s.number()
			case "function":
				name, arguments = readFunction(&s)
			default:
				s.skip()
			}
		})
		if call := t.find(index, len(name) > 0); call != nil && t.bytes < MaxAnswer {
			t.bytes += len(name) + len(arguments)
			call.name, call.arguments = append(call.name, name...), append(call.arguments, arguments...)
		}
	})
}

func readFunction(s *scanner) (name, arguments []byte) {
	s.object(func(key []byte) {
		switch {
		case string(key) == "name":
			name = appendUnescaped(nil, s.string())
		case string(key) != "arguments":
			s.skip()
		case s.peek() == '{': // some servers send the object itself, not its text
			arguments = s.skip()
		default:
			arguments = appendUnescaped(nil, s.string())
		}
	})
	return name, arguments
}

// find returns the call that a piece belongs to. Some servers give every call
// the index 0, or none, so a second name also starts a new call.
func (t *toolCalls) find(index float64, named bool) *toolCall {
	for i := len(t.calls) - 1; i >= 0; i-- {
		if call := &t.calls[i]; call.index == index || index == absent {
			if named && len(call.name) > 0 && len(call.arguments) > 0 {
				break
			}
			return call
		}
	}
	if len(t.calls) == maxToolCalls {
		return nil
	}
	t.calls = append(t.calls, toolCall{index: index})
	return &t.calls[len(t.calls)-1]
}

func (t *toolCalls) fill(row *trace.Request) {
	for _, call := range t.calls {
		row.ToolCalls = append(row.ToolCalls, trace.ToolCall{
			Name: strings.ToValidUTF8(string(call.name), "\ufffd"), Arguments: strings.ToValidUTF8(string(call.arguments), "\ufffd"),
		})
	}
}
