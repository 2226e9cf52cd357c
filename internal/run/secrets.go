//go:build linux

package run

import (
	"edgesoak/internal/format/secret"
	"edgesoak/trace"
)

// The record's writer hides secrets in every row and log line. What is here covers the
// text that takes another way: the manifest, and the error that a series or a status file keeps.

// hiddenError is an error whose message holds no secret.
type hiddenError struct {
	cause   error
	message string
}

func (e hiddenError) Error() string { return e.message }

func (e hiddenError) Unwrap() error { return e.cause }

func hideInError(hider *secret.Hider, err error) error {
	if err == nil || hider.Hide(err.Error()) == err.Error() {
		return err
	}
	return hiddenError{err, hider.Hide(err.Error())}
}

// hideInIdentity covers what a server says of itself.
func hideInIdentity(hider *secret.Hider, engine *trace.Engine) {
	for _, text := range []*string{&engine.Build, &engine.Backend, &engine.Model, &engine.Quantization} {
		*text = hider.Hide(*text)
	}
	for name, value := range engine.Settings {
		engine.Settings[name] = hider.Hide(value)
	}
}
