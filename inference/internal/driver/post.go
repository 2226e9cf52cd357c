package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// maxWholeReply holds 256 embeddings of 4,096 numbers each.
const maxWholeReply = 32 << 20

// RouteOwner sends the calls to some routes in its own way, in place of [Post].
type RouteOwner interface {
	Serves(route string) bool
}

// ModelNamer drives a server whose requests must name their model.
type ModelNamer interface {
	RequestModel() string
}

// Post sends a call to its Route, and reads a reply that arrives whole.
func Post(ctx context.Context, client *wire.Client, d Driver, call Call) trace.Request {
	if owner, ok := d.(RouteOwner); ok && owner.Serves(call.Route) {
		return d.Do(ctx, call)
	}
	if call.Body != nil {
		return postBody(ctx, client, call, call.Body)
	}
	fields := map[string]any{}
	maps.Copy(fields, call.Sampling)
	if namer, ok := d.(ModelNamer); ok && namer.RequestModel() != "" {
		fields["model"] = namer.RequestModel()
	}
	return postFields(ctx, client, call, fields)
}

func postFields(ctx context.Context, client *wire.Client, call Call, fields map[string]any) trace.Request {
	body, err := json.Marshal(fields)
	if err != nil {
		return client.Unsent(call.ID, call.Ready, fmt.Errorf("the request cannot be written as JSON: %w", err))
	}
	return postBody(ctx, client, call, body)
}

func postBody(ctx context.Context, client *wire.Client, call Call, body []byte) trace.Request {
	return client.Attempt(ctx, call.post(call.Route, "application/json", body), func(reply *wire.Reply, row *trace.Request) error {
		body, lastMS, err := reply.ReadAll(maxWholeReply)
		if err != nil {
			return err
		}
		// The clock stops here; validation is not the server's time.
		row.LastContentMS, row.DoneMS = &lastMS, lastMS
		if call.Validate == nil {
			return nil
		}
		if err := call.Validate(body, row); err != nil {
			return wire.Faultf(trace.ErrorInvalidBody, "%v", err)
		}
		return nil
	})
}
