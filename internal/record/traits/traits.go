// Package traits says what each kind of request gives, and so which figures a
// group can have. Whatever reads a run asks here, and never names a kind.
package traits

// Traits describes one kind of request.
type Traits struct {
	// Noun names one request in a message or a heading, such as "decision".
	Noun string
	// Requests is false for a group that sends none of its own: a tool, a repeat or the idle baseline.
	Requests bool
	// Streams is set when the reply is generated text, with TTFT, TPOT, output
	// tokens and a prompt cache. Any other reply arrives whole, and has only a latency.
	Streams bool
	// Questions is set when a request is counted in questions and rows.
	Questions bool
	// Inputs is set when a request is counted in texts embedded or documents ranked.
	Inputs bool
}

var kinds = map[string]Traits{
	"chat":      {Noun: "chat", Requests: true, Streams: true},
	"decision":  {Noun: "decision", Requests: true, Questions: true},
	"embedding": {Noun: "embedding", Requests: true, Inputs: true},
	"rerank":    {Noun: "rerank", Requests: true, Inputs: true},
}

// Of returns the traits of a group's kind. They are all false for a kind that sends no requests.
func Of(kind string) Traits { return kinds[kind] }

// Whole reports whether there are requests, and each reply arrives in one piece.
func (t Traits) Whole() bool { return t.Requests && !t.Streams }
