package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"slices"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// maxWholeReply holds 256 embeddings of 4,096 numbers each.
const maxWholeReply = 32 << 20

// RouteOwner sends the calls to some routes in its own way, in place of [DoPost].
type RouteOwner interface {
	Serves(route string) bool
}

// ModelNamer drives a server whose requests must name their model.
type ModelNamer interface {
	RequestModel() string
}

// DoPost sends a call to its Route.
func DoPost(ctx context.Context, client *wire.Client, d Driver, call Call) trace.Request {
	if owner, ok := d.(RouteOwner); ok && owner.Serves(call.Route) {
		return d.Do(ctx, call)
	}
	if call.Body != nil {
		return postBody(ctx, client, call)
	}
	fields := map[string]any{}
	maps.Copy(fields, call.Fields)
	if namer, ok := d.(ModelNamer); ok && namer.RequestModel() != "" {
		fields["model"] = namer.RequestModel()
	}
	return postFields(ctx, client, call, fields)
}

func postFields(ctx context.Context, client *wire.Client, call Call, fields map[string]any) trace.Request {
	var err error
	if len(call.Files) > 0 {
		call.Body, call.ContentType, err = multipartForm(fields, call.Files)
	} else {
		call.Body, err = json.Marshal(fields)
	}
	if err != nil {
		return client.Unsent(call.ID, call.Ready, fmt.Errorf("the request cannot be written as JSON: %w", err))
	}
	return postBody(ctx, client, call)
}

// multipartForm writes a text as it is, and any other value as JSON. Only that can fail: the form goes to memory.
func multipartForm(fields map[string]any, files []File) (body []byte, contentType string, err error) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value, err := json.Marshal(fields[name])
		if err != nil {
			return nil, "", err
		}
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		_ = form.WriteField(name, text)
	}
	for _, file := range files {
		const roomForHeaders = 1 << 10
		out.Grow(len(file.Data) + roomForHeaders)
		part, _ := form.CreateFormFile(file.Field, file.Name)
		_, _ = part.Write(file.Data)
	}
	_ = form.Close()
	return out.Bytes(), form.FormDataContentType(), nil
}

func postBody(ctx context.Context, client *wire.Client, call Call) trace.Request {
	request, read := call.post(call.Route, "application/json", call.Body), readWhole
	if request.ContentType = call.ContentType; call.Receive != nil {
		request.Accept, read = "*/*", call.readPieces
	}
	return client.Attempt(ctx, request, func(reply *wire.Reply, row *trace.Request) error {
		body, lastMS, err := read(reply, row)
		if err != nil {
			return err
		}
		// The clock stops here; validation is not the server's time.
		row.LastContentMS, row.DoneMS = &lastMS, lastMS
		if call.Validate == nil {
			return nil
		}
		return asFault(call.Validate(body, row))
	})
}

func readWhole(reply *wire.Reply, _ *trace.Request) (body []byte, lastMS float64, err error) {
	return reply.ReadAll(maxWholeReply)
}

// readPieces hands a reply to Receive, and keeps none of it.
func (p Post) readPieces(reply *wire.Reply, row *trace.Request) (_ []byte, lastMS float64, _ error) {
	for size := 0; ; {
		piece, arrivedMS, err := reply.Next()
		switch {
		case errors.Is(err, io.EOF) && size == 0:
			return nil, 0, wire.Faultf(trace.ErrorEmpty, "the reply has no body")
		case errors.Is(err, io.EOF):
			return nil, lastMS, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, 0, wire.Faultf(trace.ErrorTruncated, "the connection ended %d bytes into the body", size)
		case err != nil:
			return nil, 0, err
		}
		size, lastMS = size+len(piece), arrivedMS
		if err := p.Receive(piece, arrivedMS, row); err != nil {
			return nil, 0, asFault(err)
		}
	}
}

// asFault blames the reply for what its reader found.
func asFault(err error) error {
	if _, hasCode := errors.AsType[*wire.Fault](err); err == nil || hasCode {
		return err
	}
	return wire.Faultf(trace.ErrorInvalidBody, "%v", err)
}
