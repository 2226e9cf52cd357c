package workload

import (
	"edgesoak/inference"
	"edgesoak/trace"
)

// post is a request in JSON whose reply arrives whole.
type post struct {
	route string
	// The request is body, byte for byte, or else fields and the model's name.
	body   []byte
	fields map[string]any
	bytes  int // of the text in it
	// inputs and questions count its work, where the kind has them.
	inputs, questions *int
	// validate judges the body of a reply with status 200.
	validate func(s *Source, body []byte, row *trace.Request) error
}

func (p *post) describe(prompt *Prompt) { prompt.Bytes = int32(p.bytes) }

func (p *post) request(s *Source, call *inference.Call) (int, error) {
	validate := func(body []byte, row *trace.Request) error { return p.validate(s, body, row) }
	call.Post = inference.Post{Route: p.route, Body: p.body, Fields: p.fields, Validate: validate}
	return p.bytes, nil
}

func (p *post) reply(_ *Source, row *trace.Request) []Note {
	row.Inputs, row.Questions = p.inputs, p.questions
	return nil
}
