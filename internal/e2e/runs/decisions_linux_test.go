package runs

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestARefusedFirstDecisionShowsInItsGroup(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); !strings.Contains(string(body), "fine") {
			http.NotFound(w, request)
			return
		}
		fmt.Fprint(w, `{"model":"m","answers":{"q":{"type":"noul","noul":0.5}},"usage":{"input_tokens":1,"output_tokens":0}}`)
	}))
	defer server.Close()
	b := newBench(t)
	for _, state := range []string{"refused", "fine"} {
		b.write(state+".json", `{"state":"`+state+`","questions":{"q":{"type":"noul","instructions":"Is it?"}}}`)
	}
	plan := `
[engine]
kind = "ardana"
url = "` + server.URL + `"
[workload]
decisions = ["refused.json", "fine.json"]
[idle]
duration = "0s"
[[group]]
name = "B"
requests = 4
`
	r := b.run(0, plan)
	r.want(r.group("B").Success == 2 && r.group("B").Errors["http"] == 2, "%+v", r.group("B").Requests)
	r = b.run(4, strings.Replace(plan, `, "fine.json"`, "", 1))
	r.want(strings.Contains(r.printed, "failed the probe request: HTTP 404"), "the cause is not given")
}
