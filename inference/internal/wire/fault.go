package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"edgesoak/trace"
)

const (
	maxMessage   = 400
	maxErrorBody = 64 << 10
)

// Fault is a failure of a request that is the reply's doing, and its kind.
type Fault struct {
	Code    trace.ErrorCode
	Message string
}

func (f *Fault) Error() string { return f.Message }

// Faultf returns a [Fault] whose message is cut to a line.
func Faultf(code trace.ErrorCode, format string, args ...any) error {
	return &Fault{code, Brief(fmt.Sprintf(format, args...))}
}

// StatusError is a reply with a status other than 200.
type StatusError struct {
	Code    int
	Message string // the server's own words
}

func (e *StatusError) Error() string { return fmt.Sprintf("HTTP %d: %s", e.Code, e.Message) }

func newStatusError(reply *Reply) *StatusError {
	// The status is the news; as much of the body as came will do.
	body, _, _ := reply.ReadAll(maxErrorBody)
	message := Complaint(body)
	if location := reply.Header.Get("Location"); location != "" {
		message = Brief("redirected to " + location + ", which is not followed")
	}
	if message == "" {
		message = http.StatusText(reply.status)
	}
	return &StatusError{reply.status, message}
}

// Complaint finds a server's words in the shapes that errors take, such as
// {"error":{"message":…}} and {"detail":…}. Any other body is quoted as it is.
func Complaint(body []byte) string {
	for range 3 {
		var text string
		if json.Unmarshal(body, &text) == nil {
			return Brief(text)
		}
		var shape struct{ Error, Detail, Message json.RawMessage }
		if json.Unmarshal(body, &shape) != nil {
			break
		}
		for _, inner := range []json.RawMessage{shape.Detail, shape.Error, shape.Message} {
			if len(inner) > 0 && string(inner) != "null" {
				body = inner
			}
		}
	}
	return Brief(string(body))
}

// Brief cuts text from a server to one short line of valid UTF-8.
func Brief(text string) string {
	if len(text) > maxMessage {
		text = text[:maxMessage] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
