package inference_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/trace"
)

// serving attaches to a server of the model "m", whose other routes go to handle.
func serving(t *testing.T, handle http.HandlerFunc) *inference.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"m"}]}`) })
	routes.HandleFunc("/own/", handle)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return started(t, inference.Spec{Kind: "openai", URL: server.URL})
}

func TestFilesGoInAFormWithTheFieldsAndTheModel(t *testing.T) {
	server := serving(t, func(w http.ResponseWriter, r *http.Request) {
		file, header, err := r.FormFile("file")
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		data, _ := io.ReadAll(file)
		fmt.Fprintf(w, "%s %x %v", header.Filename, data, r.MultipartForm.Value)
	})
	var got string
	row := server.Do(t.Context(), inference.Call{Post: inference.Post{
		Route: "/own/form", Fields: map[string]any{"language": "pl", "audio_ctx": 256},
		Files:    []inference.File{{Field: "file", Name: "a.wav", Data: []byte{0, 0xff, '\r', '\n'}}},
		Validate: func(body []byte, _ *trace.Request) error { got = string(body); return nil },
	}})
	if want := "a.wav 00ff0d0a map[audio_ctx:[256] language:[pl] model:[m]]"; row.Status != trace.StatusSuccess || got != want {
		t.Errorf("%s %s: got %q, want %q", row.Status, row.Error, got, want)
	}
}

func TestEachPieceOfAReplyIsHandedOverAsItArrives(t *testing.T) {
	seen := make(chan struct{}, 2)
	server := serving(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "a")
		w.(http.Flusher).Flush()
		<-seen
		time.Sleep(5 * time.Millisecond)
		fmt.Fprint(w, "b")
	})
	var stamps []float64
	row := server.Do(t.Context(), inference.Call{Post: inference.Post{
		Route: "/own/stream",
		Receive: func(_ []byte, arrivedMS float64, _ *trace.Request) error {
			stamps = append(stamps, arrivedMS)
			seen <- struct{}{}
			return nil
		},
	}})
	if row.Status != trace.StatusSuccess || len(stamps) != 2 || stamps[0] < row.SentMS || stamps[1] < stamps[0]+4 ||
		*row.LastContentMS != stamps[1] {
		t.Errorf("stamps %v in %+v", stamps, row)
	}
}

func TestAStreamedReplyThatGoesWrongHasItsOwnCode(t *testing.T) {
	server := serving(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/own/cut" {
			w.Header().Set("Content-Length", "100")
		}
		fmt.Fprint(w, strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/own/"), "nothing"))
	})
	receive := func(piece []byte, _ float64, _ *trace.Request) error {
		return map[string]error{"noise": errors.New("no audio"), "silence": inference.Faultf(trace.ErrorEmpty, "silent")}[string(piece)]
	}
	for route, want := range map[string]trace.ErrorCode{
		"cut": trace.ErrorTruncated, "nothing": trace.ErrorEmpty, "noise": trace.ErrorInvalidBody, "silence": trace.ErrorEmpty,
	} {
		row := server.Do(t.Context(), inference.Call{Post: inference.Post{Route: "/own/" + route, Receive: receive}})
		if row.ErrorCode != want || row.LastContentMS != nil {
			t.Errorf("%s: %+v, want %s", route, row, want)
		}
	}
}

func TestSeveralCallsMakeOneRow(t *testing.T) {
	server := serving(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/own/busy":
			http.Error(w, "later", http.StatusServiceUnavailable)
		case "/own/hang":
			<-r.Context().Done()
		default:
			fmt.Fprint(w, "2")
		}
	})
	for last, want := range map[string]string{
		"fine": "success 0 ", "busy": "error 503 HTTP 503: later", "hang": "timeout 0 no whole reply within 1s",
	} {
		readied, timeout := 0, time.Minute
		if last == "hang" {
			timeout = time.Second
		}
		row := server.Do(t.Context(), inference.Call{
			ID: "r", Timeout: timeout, Ready: func() { readied++ },
			Steps: func(ctx context.Context, row *trace.Request) error {
				var answer float64
				if err := server.JSON(ctx, "/own/fine", "question", &answer); err != nil {
					return err
				}
				row.SetNumber("answer", answer)
				return inference.Failure(server.Do(ctx, inference.Call{Post: inference.Post{Route: "/own/" + last}}))
			},
		})
		got := fmt.Sprintf("%s %d %s", row.Status, row.HTTPStatus, row.Error)
		if got != want || row.ID != "r" || readied != 1 || row.DoneMS <= row.SentMS || (row.LastContentMS != nil) != (last == "fine") {
			t.Errorf("%s: %q, want %q: %+v", last, got, want, row)
		}
		if last == "fine" && row.Number("answer") != 2 {
			t.Errorf("the row has %v", row.Numbers)
		}
	}
}
