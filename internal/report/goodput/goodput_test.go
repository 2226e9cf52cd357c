package goodput

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

// Of 850 tokens in 20 s, 370 are within 300 ms and 40 ms, and 90 more within 310 ms.
const (
	worksheet = `{"windowSeconds": 20, "ttftSloMs": 300, "maxGapSloMs": 40, "requests": [
	{"id": "quick", "ttftMs": 95, "maxGapMs": 12, "tokens": 150, "success": true},
	{"id": "on-ttft", "ttftMs": 300, "maxGapMs": 21, "tokens": 119, "success": true},
	{"id": "late", "ttftMs": 310, "maxGapMs": 25, "tokens": 90, "success": true},
	{"id": "on-gap", "ttftMs": 205.5, "maxGapMs": 40, "tokens": 100, "success": true},
	{"id": "stalls", "ttftMs": 110, "maxGapMs": 40.5, "tokens": 345, "success": true},
	{"id": "one-token", "ttftMs": 60, "maxGapMs": null, "tokens": 1, "success": true},
	{"id": "broken", "ttftMs": 70, "maxGapMs": 11, "tokens": 45, "success": false}]}`
	table = "id,ttftMs,maxGapMs,tokens,success\nquick,95,12,150,true\non-ttft,300,21,119,true\nlate,310,25,90,true\n" +
		"on-gap,205.5,40,100,true\nstalls,110,40.5,345,true\none-token,60,,1,true\nbroken,70,11,45,false\n"
	vllm = `{"duration": 2.0, "request_rate": Infinity, "generated_texts": ["NaN \" NaN", "", "", "", ""], "input_lens": [9, 9, 9, 9, 9],
	"ttfts": [0.3, 0.1, 0.0, 0.0, 0.07], "itls": [[0.01, 0.04], [0.01, 0.05], [], [], []], "output_lens": [6, 3, 0, 0, 1],
	"errors": ["", "", "Traceback:\n  ...\nClientError: refused\n", "", ""]}`
)

var bounds = manifest.SLO{TTFTMS: new(300.0), MaxGapMS: new(40.0)}

// printed is what a program reads from --json.
type printed struct {
	Qualifying []string
	Raw        float64 `json:"tokens_per_s"`
	Good       float64 `json:"goodput_tokens_per_s"`
	Requests   float64 `json:"goodput_requests_per_s"`
	WhatIf     bool    `json:"what_if"`
}

func check(t *testing.T, r *Result, err error, want printed) (text string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var data, out strings.Builder
	var got printed
	if err := errors.Join(r.JSON(&data), r.Text(&out, layout.Screen{}), json.Unmarshal([]byte(data.String()), &got)); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func read(text string, o Options) (*Result, error) {
	return readFile(&usertext.File{Path: "trace", Text: text}, o)
}

func TestEveryFormOfAWorksheetGivesTheSameFigures(t *testing.T) {
	const settings = "windowSeconds,20\nttftSloMs,300\nmaxGapSloMs,40\n"
	for name, text := range map[string]string{
		"JSON": worksheet,
		"snake case": strings.NewReplacer("ttftMs", "ttft_ms", "windowSeconds", "window_seconds", "true", `"yes"`, "205.5", `"205.5"`).
			Replace(worksheet),
		"title rows": settings + table,
		"comments":   "# windowSeconds: 20\n# ttftSloMs = 300\n# maxGapSloMs: 40\n" + table,
		"columns":    strings.NewReplacer("success\n", "success,windowSeconds,ttftSloMs,maxGapSloMs\n", "e\n", "e,20,300,40\n").Replace(table),
		"German sheet": strings.NewReplacer(",", ";", ".", ",", "true", "WAHR", "false", "FALSCH", "ttftMs", "TTFT (ms)").
			Replace(settings + "\n" + table),
	} {
		t.Run(name, func(t *testing.T) {
			r, err := read(text, Options{})
			shown := check(t, r, err, printed{[]string{"quick", "on-ttft", "on-gap", "one-token"}, 42.5, 18.5, 0.2, false})
			for _, phrase := range []string{
				"whole-request rule", "18.5 good tokens/s of 42.5 raw, 0.2 good", "no TTFT 310 ms is over 300 ms",
				"no max gap 40.5 ms is over 40 ms", "45 no failed",
			} {
				if !strings.Contains(shown, phrase) {
					t.Errorf("%q is not in %s", phrase, shown)
				}
			}
			r, err = read(text, Options{SLO: manifest.SLO{TTFTMS: new(310.0)}})
			if shown = check(t, r, err,
				printed{[]string{"quick", "on-ttft", "late", "on-gap", "one-token"}, 42.5, 23, 0.25, true}); !strings.Contains(shown, "what-if") {
				t.Error("other bounds are not called a what-if")
			}
		})
	}
}

func TestVLLM(t *testing.T) {
	r, err := read(vllm, Options{SLO: bounds})
	shown := check(t, r, err, printed{[]string{"0", "4"}, 5, 3.5, 1, true})
	if r.TTFTMS.N != 3 || r.TPOTMS.Min != 10 || r.LatencyMS.Max != 350 || r.Error != 2 || *r.GapUnit != "chunk" {
		t.Errorf("got %+v", r.Requests)
	}
	if !strings.Contains(shown, "max chunk gap") || !strings.Contains(shown, "failed: ClientError: refused") {
		t.Error(shown)
	}
}

func TestBadFilesAreRefusedWithThePlaceAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		table: "give --window",
		"windowSeconds,20\n" + strings.Replace(table, "95", "-95", 1):         "trace:3: ttftMs is -95",
		"windowSeconds,20\n" + strings.Replace(table, "late", "quick", 1):     `line 5: the id "quick" is also that of line 3`,
		"windowSeconds,20\n" + strings.Replace(table, "ttftMs", "ttft_s", 1):  "line 3: the request succeeded but has no ttftMs",
		"windowSeconds,20\n" + strings.Replace(table, "maxGapMs", "pause", 1): "has no maxGapMs",
		strings.Replace(table, "false", "maybe", 1):                           `trace:8: success is "maybe"`,
		strings.Replace(table, "150", "1.5", 1):                               "whole number",
		strings.Replace(table, "tokens", "length", 1):                         `no column "tokens"`,
		strings.Replace(table, "maxGapMs", "TTFT ms", 1):                      "two columns",
		strings.Replace(worksheet, `"tokens": 90, `, "", 1):                   "request 3: the request succeeded but has no tokens",
		strings.Replace(worksheet, `"late",`, `"late"`, 1):                    "trace:4: is not valid JSON",
		worksheet[:200]:                        "cut short",
		vllm + "\n" + vllm:                     "trace:4: more follows",
		`{"duration": 3, "completed": 5}`:      "--save-detailed",
		strings.Replace(vllm, "6, 3", "6", 1):  `"output_lens" has 4 entries and "ttfts" 5`,
		`{"windowSeconds": 1, "requests": []}`: "holds no requests",
	} {
		if _, err := read(text, Options{SLO: bounds}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRun(t *testing.T) {
	run := reporttest.New("run")
	slo := manifest.SLO{TTFTMS: new(200.0)}
	run.Group(manifest.Group{Name: "B", SLO: slo}, 4, func(i int) reporttest.Reply {
		return reporttest.Reply{TTFTMS: float64(100 + 100*i), TPOTMS: 25, Tokens: 11} // 2 s in all
	})
	run.Group(manifest.Group{Name: "C", SLO: slo}, 1, reporttest.Steady(1000, 100, 11))
	dir := run.Write(t)

	r, err := Read(dir, Options{})
	if shown := check(t, r, err, printed{[]string{"B-0", "B-1"}, 13.75, 5.5, 0.5, false}); !strings.Contains(shown, "SIMULATED") ||
		r.TTFTMS != nil {
		t.Errorf("pooled %+v in %s", r.TTFTMS, shown)
	}
	if s, err := analysis.Analyze(dir); err != nil || *s.Group("B").GoodputTokensPerS != *r.Groups[0].GoodputTokensPerS {
		t.Errorf("the summary's goodput is another: %v", err)
	}
	r, err = Read(dir, Options{Group: "B", SLO: manifest.SLO{TTFTMS: new(300.0)}})
	check(t, r, err, printed{[]string{"B-0", "B-1", "B-2"}, 22, 16.5, 1.5, true})
	if _, err := Read(dir, Options{Group: "b"}); err == nil || !strings.Contains(err.Error(), `did you mean "B"`) {
		t.Errorf("got %v", err)
	}
}

func TestDroppedArrivalsCountAgainstTheSLO(t *testing.T) {
	run := reporttest.New("run")
	run.Group(manifest.Group{Name: "B", Rate: 1}, 3, reporttest.Steady(100, 25, 11))
	run.Event(trace.Event{Kind: trace.EventDropped, Group: "B"})
	run.Group(manifest.Group{Name: "C"}, 4, reporttest.Steady(100, 25, 11))
	r, err := Read(run.Write(t), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if group, all := *r.Groups[0].SLOAttainment, *r.SLOAttainment; group != 0.75 || all != 0.875 {
		t.Errorf("slo_attainment is %v for the group and %v for all", group, all)
	}
}

func FuzzFile(f *testing.F) {
	for _, seed := range []string{worksheet, "windowSeconds,20\n" + table, vllm, `[{"tokens": 1e12, "success": 1, "windowSeconds": 1e-6}]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := read(text, Options{})
		if err != nil {
			if !strings.HasPrefix(err.Error(), "trace") {
				t.Errorf("%q does not name the file", err)
			}
			return
		}
		if err := errors.Join(r.JSON(io.Discard), r.Text(io.Discard, layout.Screen{})); err != nil {
			t.Fatal(err)
		}
		if len(slices.Collect(iter.Seq[string](r.IDs))) != r.Qualifying || r.Qualifying > r.Success ||
			len(slices.Collect(r.lines)) != r.Attempts || r.TokensPerS != nil && *r.GoodputTokensPerS > *r.TokensPerS {
			t.Errorf("the accounts do not add up: %+v", r.Pool)
		}
	})
}
