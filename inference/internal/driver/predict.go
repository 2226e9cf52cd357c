package driver

import (
	"context"
	"errors"
	"fmt"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

var (
	// ErrNoProbabilities says that a server does not tell how likely its tokens are.
	ErrNoProbabilities = errors.New("the server gives no probabilities")
	// ErrNotNumbers says that the model computed NaN, as a broken one does.
	ErrNotNumbers = wire.Faultf(trace.ErrorInvalidBody,
		"the model's probabilities are not numbers (NaN), so its weights or the device are broken")
)

// NoID is the id of a token from a server that gives none.
const NoID = -1

// Token is a piece of text, with the log of its probability where one was asked for.
type Token struct {
	ID int32
	// Text may be part of a character.
	Text    string
	LogProb float64
}

// Prefix is what a model is to go on from.
type Prefix struct {
	// IDs are sent if there are any and the server takes them. Otherwise Text is, with no chat template around it.
	IDs  []int32
	Text string
	// Fresh has the whole prefix computed anew, if the server can be told to.
	Fresh bool
	// Top is how many of the likeliest tokens to return.
	Top int
	// Force asks for the probability of this token too.
	Force *Token
}

// Prediction is what a model expects after a prefix. No sampler has touched the probabilities.
type Prediction struct {
	// Top holds the likeliest tokens, the likeliest first.
	Top []Token
	// Forced is the log of the forced token's probability, or NaN if the server cannot give it.
	Forced float64
	// Ends says that the likeliest token ends the answer. It is known only if no token was forced.
	Ends bool
	// PrefixTokens is the length of the prefix by the server's count.
	PrefixTokens int
}

// Predictor can tell what its model expects next.
type Predictor interface {
	// Render returns the text that the model would read for a chat.
	Render(ctx context.Context, call Call) (string, error)
	Predict(ctx context.Context, prefix Prefix) (Prediction, error)
	// Speculation names what turns on speculative decoding, or is "". Only a running server is asked.
	Speculation(ctx context.Context, running bool) string
}

// Splitter can split a text into its model's tokens.
type Splitter interface {
	// Split adds the tokens with which the model starts a text, if start is set.
	Split(ctx context.Context, text string, start bool) ([]Token, error)
}

// listedToken is a token as llama-server and Ollama both list it.
type listedToken struct {
	ID      *int32
	Token   string
	Bytes   []byte
	LogProb *float64      // llama.cpp writes NaN as null
	Top     []listedToken `json:"top_logprobs"`
}

// leastLogProb stands for a probability that was too small for the server's 32-bit numbers.
const leastLogProb = -104

func (t listedToken) token() (Token, error) {
	if t.LogProb == nil {
		return Token{}, ErrNotNumbers
	}
	token := Token{ID: NoID, Text: t.Token, LogProb: max(*t.LogProb, leastLogProb)}
	if t.ID != nil {
		token.ID = *t.ID
	}
	if len(t.Bytes) > 0 {
		token.Text = string(t.Bytes)
	}
	return token, nil
}

func (t listedToken) top() ([]Token, error) {
	if len(t.Top) == 0 {
		return nil, ErrNoProbabilities
	}
	tokens := make([]Token, len(t.Top))
	for i, listed := range t.Top {
		var err error
		if tokens[i], err = listed.token(); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}

// explainMissingRoute tells a server that cannot step from one that failed.
func explainMissingRoute(route string, err error) error {
	const notFound, notImplemented = 404, 501
	if refusal, refused := errors.AsType[*wire.StatusError](err); refused && (refusal.Code == notFound || refusal.Code == notImplemented) {
		return fmt.Errorf("%w: %s answers %w", ErrNoProbabilities, route, err)
	}
	return err
}
