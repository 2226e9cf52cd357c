package driver

import (
	"context"
	"encoding/json"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// Call is one request, which gives one row of the record. It is a chat, unless it has a Route or Steps.
type Call struct {
	ID string // also sent, as the X-Request-Id header
	// Timeout covers the whole request, from before connecting; 0 means none.
	Timeout time.Duration
	// Ready, if set, is called once, when the request has been put together. The
	// send stamp and the timeout begin when it returns, so it may wait for a schedule.
	Ready func()

	Chat
	Post
	// Steps is for a request that is made of several calls. It makes them itself, and
	// is timed as a whole. It returns the error of a call as it is, or a [wire.Fault] of its own.
	Steps func(ctx context.Context, row *trace.Request) error
}

// Chat asks for generated text. The driver words it for its server, and reads the stream.
type Chat struct {
	// Messages is a JSON array. Without it, Text is the one user turn.
	Messages  json.RawMessage
	Text      string
	MaxTokens int
	// FixedLength asks the server to generate MaxTokens whatever the model says.
	FixedLength bool
	// Sampling holds further fields of the request. A seed among them replaces
	// Seed, and "none" leaves it out. A value that is a [json.RawMessage] keeps the order of its keys.
	Sampling map[string]any
	Seed     int64
	// Cache is "miss" to defeat the server's prompt cache, "hit" to ask for it,
	// and anything else to leave it alone.
	Cache string
	// FollowUp marks a later turn of a conversation, which reuses the cached
	// history even under "miss".
	FollowUp bool
	// Nonce is what a server with no switch for its cache finds in front of the
	// prompt under "miss". The turns of a conversation share one; 0 picks a new one.
	Nonce uint32
	// OnAnswer, if set, is called as text arrives, with all of it so far and the start of the answer in it.
	// What stands before that is the model's reasoning. It must not change the text, and must be quick.
	OnAnswer func(text []byte, start int, arrivedMS float64)
	// Conversation names the conversation that the call is a turn of, and Images are the files of
	// the images in Messages. Neither is sent to a server: they are for a program that stands in for one.
	Conversation string
	Images       []string
	// Audio is the file of what the user says, and ListenURL and SpeakURL are the servers that hear and speak.
	// Spoken says that the reply is sound, and may have no text. These too are only for such a program.
	Audio, ListenURL, SpeakURL string
	Spoken                     bool

	// prefixed is set once the nonce stands in Messages.
	prefixed bool
}

// Post is a request to any route, whose reply the caller reads.
type Post struct {
	Route string // such as "/v1/embeddings"
	// Fields are sent with the model's name added: as JSON, or as a multipart form if there are Files.
	Fields map[string]any
	Files  []File
	// Body is sent byte for byte in their place. Its ContentType is JSON's unless it is set.
	Body        []byte
	ContentType string

	// Receive, if set, is given each piece of the reply with the time at which it arrived.
	// The piece is valid only until it returns, and the reply is not kept.
	Receive func(piece []byte, arrivedMS float64, row *trace.Request) error
	// Validate, if set, judges a reply that ended properly, after the clock has stopped.
	// With Receive, its body is nil.
	//
	// Both may fill in the row. An error from either fails the request as an invalid body,
	// unless it is a [wire.Fault] with another code.
	Validate func(body []byte, row *trace.Request) error
}

// File is one upload in a multipart form.
type File struct {
	Field, Name string
	Data        []byte
}

// post returns the call as a request for one route.
func (c Call) post(path, accept string, body []byte) wire.Request {
	return wire.Request{Path: path, Accept: accept, Body: body, ID: c.ID, Timeout: c.Timeout, Ready: c.Ready}
}
