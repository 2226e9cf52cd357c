package inference

import (
	"context"
	"errors"
	"net/http"

	"edgesoak/inference/internal/driver"
	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

type (
	// Call is one request. It is a chat, unless it has a Route or Steps.
	Call = driver.Call
	// Chat is the part of a call that asks for generated text.
	Chat = driver.Chat
	// Post is the part of a call that goes to a route of its own.
	Post = driver.Post
	// File is one upload in a multipart form.
	File = driver.File
)

// Do makes one request, once. It fills in the record's id, outcome, stamps,
// gaps and counts, and the first mebibyte of the answer. The status is
// cancelled if ctx ends first, and timeout if call.Timeout passes.
func (s *Server) Do(ctx context.Context, call Call) trace.Request {
	var request trace.Request
	switch {
	case call.Steps != nil:
		request = s.client.Steps(ctx, wire.Request{ID: call.ID, Timeout: call.Timeout, Ready: call.Ready}, call.Steps)
	case call.Route != "":
		call.Fields = s.withOptions(call)
		request = driver.DoPost(ctx, s.client, s.driver, call)
	default:
		request = s.driver.Do(ctx, call)
	}
	if request.HTTPStatus == http.StatusUnauthorized && call.Steps == nil {
		request.Error = s.keyAdvice(errors.New(request.Error)).Error()
	}
	return request
}

// ProbeCut reports whether the server would leave out part of a chat and answer all the same. It sends the
// chat twice, but only to a server whose replies would not show that. The error says why it cannot tell.
func (s *Server) ProbeCut(ctx context.Context, call Call) (bool, error) {
	if prober, ok := s.driver.(driver.CutProber); ok {
		return prober.ProbeCut(ctx, call)
	}
	return false, nil
}

// JSON asks one question that gives no row of its own, such as one of a call's Steps. A nil question is a GET.
func (s *Server) JSON(ctx context.Context, route string, question, answer any) error {
	return s.client.JSON(ctx, route, question, answer)
}

// Faultf returns an error that fails a request with the given code.
func Faultf(code trace.ErrorCode, format string, args ...any) error {
	return wire.Faultf(code, format, args...)
}

// Failure returns the error with which a call's Steps fail as one of them did. It is nil for a success.
func Failure(step trace.Request) error { return wire.Failure(step) }
