package driver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// lenientJSON reads what it can of an object. A field whose type a later version has changed stays unknown.
func lenientJSON(ctx context.Context, client *wire.Client, route string, answer any) error {
	body, err := client.Fetch(ctx, route, nil)
	if err != nil {
		return err
	}
	err = json.Unmarshal(body, answer)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); err == nil || ok && mismatch.Field != "" {
		return nil
	}
	return wire.Faultf(trace.ErrorInvalidBody, "%s did not answer with the expected JSON: %s", route, body)
}

// notThisKind reports whether an error shows that a route is not there, or is some other program's.
func notThisKind(err error) bool {
	refusal, refused := errors.AsType[*wire.StatusError](err)
	fault, faulty := errors.AsType[*wire.Fault](err)
	return refused && lacksRoute(refusal.Code) || faulty && fault.Code == trace.ErrorInvalidBody
}

// awaitLog gives a launched server's log a moment to arrive, since it may be
// behind when the server is ready. A log in unknown words is taken to be complete once it is quiet.
func awaitLog(ctx context.Context, config Config, state func() (lines int, complete bool)) {
	const quiet, longest = 500 * time.Millisecond, 2 * time.Second
	start, changed, before := time.Now(), time.Now(), 0
	hasLog := !config.Attached || config.Commanded
	for hasLog && ctx.Err() == nil && time.Since(start) < longest && time.Since(changed) < quiet {
		lines, complete := state()
		if complete {
			return
		}
		if lines != before {
			changed, before = time.Now(), lines
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// differs reports whether a setting was asked for, and is known to have another value.
func differs(asked, inForce string) bool {
	open := func(value string) bool {
		return value == "" || value == trace.Unknown || value == "auto" || strings.HasPrefix(value, "-") // -1 means "choose"
	}
	return !open(asked) && !open(inForce) && plainValue(asked) != plainValue(inForce)
}

func plainValue(value string) string {
	switch value = strings.ToLower(value); value {
	case "on", "enabled", "true":
		return "1"
	case "off", "disabled", "false":
		return "0"
	}
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return value
}

func countText(count *int) string {
	if count == nil {
		return ""
	}
	return strconv.Itoa(*count)
}

func notInForce(asked, server, what, inForce string) string {
	return fmt.Sprintf("the plan asks for %s, but %s runs with %s %s", asked, server, what, inForce)
}

func unreadFacts(server string, facts []string) string {
	return fmt.Sprintf("this build of %s does not tell its %s in a way that edgesoak can read, so the record says unknown",
		server, strings.Join(facts, ", "))
}

func noFixedLength(server string) string {
	return `length = "fixed" will not hold: ` + server + " ignores ignore_eos, so a reply may end before max_tokens"
}

// isResident asks a host. It is not known for one that does not answer.
func isResident(ctx context.Context, host Host) (loaded, known bool) {
	loaded, _, err := host.Loaded(ctx)
	return loaded, err == nil
}
