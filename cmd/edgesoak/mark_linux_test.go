package main

import (
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/run/product"
	"edgesoak/trace"
)

func TestMark(t *testing.T) {
	var got []string
	marks, err := product.ListenMarks(product.MarkSpec{}, trace.NewClock(), func(event trace.Event) {
		got = append(got, event.RequestID+" "+event.Reason+" "+event.Labels["name"])
	})
	if err != nil {
		t.Fatal(err)
	}
	marks.Expect("a")
	marks.Expect("b")
	for _, test := range []struct {
		socket, request, args string
		exit                  int
	}{
		{marks.Path(), "a", "begin retrieval", exitOK},
		{marks.Path(), "a", "end retrieval", exitOK},
		{marks.Path(), "a", "first-visible --request b", exitOK},
		{"", "", "first-visible", exitOK}, // outside a run
		{"", "", "frist-visible", exitUsage},
		{marks.Path(), "a", "begin", exitUsage},
		{marks.Path(), "", "first-visible", exitUsage},
		{marks.Path() + ".gone", "a", "first-visible", exitSetup},
	} {
		t.Setenv(product.EnvMarkSocket, test.socket)
		t.Setenv(product.EnvRequestID, test.request)
		if exit := execute(strings.Fields("mark " + test.args)); exit != test.exit {
			t.Errorf("%+v: exit %d", test, exit)
		}
	}
	marks.Close()
	if want := []string{"a span retrieval", "b first_visible "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
