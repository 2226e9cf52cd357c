package inference

import (
	"context"
	"errors"
	"fmt"

	"edgesoak/inference/internal/driver"
)

type (
	// Token is a piece of text, with the log of its probability where one was asked for.
	Token = driver.Token
	// Prefix is what a model is to go on from.
	Prefix = driver.Prefix
	// Prediction is what a model expects after a prefix.
	Prediction = driver.Prediction
)

// NonceNumber names the number on a row that stood in front of its prompt, to defeat a cache.
const NonceNumber = driver.NonceNumber

var (
	// ErrNoProbabilities says that a server does not tell how likely its tokens are.
	ErrNoProbabilities = driver.ErrNoProbabilities
	// ErrNotNumbers says that the model computed NaN, as a broken one does.
	ErrNotNumbers = driver.ErrNotNumbers
)

func (s *Server) predictor() (driver.Predictor, error) {
	if predictor, ok := s.driver.(driver.Predictor); ok {
		return predictor, nil
	}
	return nil, fmt.Errorf("%w: it is of kind %q", ErrNoProbabilities, s.spec.Kind)
}

// Render returns the text that the model would read for a chat, with its template.
func (s *Server) Render(ctx context.Context, call Call) (string, error) {
	predictor, err := s.predictor()
	if err != nil {
		return "", err
	}
	return predictor.Render(ctx, call)
}

// Predict returns the likeliest tokens after a prefix. If the prefix is the last one and one more token,
// the server computes only that token.
func (s *Server) Predict(ctx context.Context, prefix Prefix) (Prediction, error) {
	predictor, err := s.predictor()
	if err != nil {
		return Prediction{}, err
	}
	return predictor.Predict(ctx, prefix)
}

// Split returns a text's tokens, after those with which the model starts a text if start is set.
// The error is [errors.ErrUnsupported] for a server that cannot tell.
func (s *Server) Split(ctx context.Context, text string, start bool) ([]Token, error) {
	if splitter, ok := s.driver.(driver.Splitter); ok {
		return splitter.Split(ctx, text, start)
	}
	return nil, errors.ErrUnsupported
}

// Speculation names what turns on speculative decoding, or is "". If the server is running, it is asked too.
func (s *Server) Speculation(ctx context.Context, running bool) string {
	predictor, err := s.predictor()
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return predictor.Speculation(ctx, running)
}
