package metrics

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// addCounting adds a kind whose figure is edits over words.
func addCounting(t *testing.T) {
	before := Kinds
	t.Cleanup(func() { Kinds = before })
	Kinds = append(slices.Clip(Kinds), &Kind{
		Name: "counting", Noun: "count", Requests: true, Numbers: []string{"edits", "words"},
		Figures: []*Figure{
			{Name: "heard.error_rate", Label: "errors", Ratio: SumOver("edits", "words")},
			{Name: "heard.words", Total: OfSuccesses("words")},
			{Name: "heard.edits", Sample: Number("edits")},
		},
	})
}

func counted(prompt int, edits, words float64) *Request {
	row := &trace.Request{PromptID: strconv.Itoa(prompt), Status: trace.StatusSuccess}
	row.SetNumber("edits", edits)
	row.SetNumber("words", words)
	return FromRow(row, &manifest.Group{Kind: "counting"})
}

func readFrom(t *testing.T, path string, figures summary.Requests) Reading {
	return mustParse(t, path).Lookup(&summary.Group{Figures: summary.Figures{Requests: figures}})
}

func TestAnIntervalComesFromDistinctPromptsAndNotFromRepeats(t *testing.T) {
	addCounting(t)
	for _, repeats := range []int{1, 10} {
		var requests []*Request
		for i := range 400 * repeats {
			requests = append(requests, counted(i%400, float64(i%2), 1))
		}
		got := readFrom(t, "heard.error_rate", Pool{Requests: ListOf(requests...)}.Figures())
		// A share of one half in 400 has a standard error of 0.025.
		if *got.Value != 0.5 || *got.N != 400 || math.Abs(*got.Interval.Low-0.451) > 0.006 || math.Abs(*got.Interval.High-0.549) > 0.006 {
			t.Errorf("%d repeats: %v of %d, from %v to %v", repeats, *got.Value, *got.N, *got.Interval.Low, *got.Interval.High)
		}
	}
}

func TestAnOwnFigureCountsOnlySuccessesOfItsKind(t *testing.T) {
	addCounting(t)
	failed := counted(1, 50, 50)
	failed.Status = trace.StatusError
	chat := FromRow(&trace.Request{Status: trace.StatusSuccess}, &manifest.Group{Kind: manifest.KindChat})
	repeat := Pool{Requests: ListOf(chat, counted(0, 1, 10), failed, chat)}.Counts()
	rate, words := readFrom(t, "heard.error_rate", repeat), readFrom(t, "heard.words", repeat)
	if *rate.Value != 0.1 || *rate.N != 1 || rate.Interval.Low != nil || *words.Value != 10 {
		t.Errorf("%+v and %+v", rate, words)
	}
	partly := Pool{Requests: ListOf(counted(0, 1, 10), counted(1, 5, math.NaN()))}.Figures()
	if total := readFrom(t, "heard.words", partly).Value; total != nil || *readFrom(t, "heard.error_rate", partly).Value != 0.1 {
		t.Errorf("a success without its number was counted: %+v", partly.Own)
	}
	if err := mustParse(t, "heard.words").Applies(GroupTraits{Kind: kindRepeat, PartKinds: []string{"chat"}}); err == nil {
		t.Error("a repeat of chats has the figure of another kind")
	}
}

func TestEveryPathOfAnOwnFigureIsItsPlaceInTheJSON(t *testing.T) {
	addCounting(t)
	requests := Pool{Requests: ListOf(counted(0, 1, 10), counted(1, 2, 30))}.Figures()
	figures := summary.Figures{
		Requests: requests, Classes: map[string]*summary.Requests{"a": &requests}, ByTurn: map[string]*summary.Requests{"1": &requests},
	}
	group := summary.Group{Figures: figures, Steady: &summary.Steady{Figures: figures}}
	text, err := json.Marshal(group)
	var tree any
	if err != nil || json.Unmarshal(text, &tree) != nil {
		t.Fatalf("%v: %s", err, text)
	}
	paths := Paths(GroupTraits{Kind: "counting", Steady: true, Turns: 1, Classes: []string{"a"}})
	paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(path, "heard.") })
	if want := 6 * (1 + 1 + 7); len(paths) != want {
		t.Errorf("%d paths, want %d: %v", len(paths), want, paths)
	}
	for _, path := range paths {
		written := tree
		for key := range strings.SplitSeq(path, ".") {
			written = written.(map[string]any)[key]
		}
		if value := mustParse(t, path).Lookup(&group).Value; value == nil || written != *value {
			t.Errorf("%s is %v in the JSON, and %v to a criterion", path, written, value)
		}
	}
}

func TestAKindsOwnTimesFollowWhatIsSupposedOfARequest(t *testing.T) {
	first := &Figure{Name: "first_ms", Label: "first sound", Sample: Number("first_ms")}
	r := NewRequest("r")
	r.Traits = &Kind{Numbers: []string{"first_ms", "samples"}, Spans: []string{"play"}, FirstOutput: first}
	r.Status, r.SLO = trace.StatusSuccess, &manifest.SLO{TTFTMS: new(100.0)}
	r.readNumbers(&trace.Request{Numbers: map[string]float64{"samples": 500, "spans.play": 30}})
	r.AssumeFirstOutput(150)
	if misses := r.Misses(); len(misses) != 1 || misses[0] != "first sound 150 ms is over 100 ms" {
		t.Errorf("misses: %q", misses)
	}
	best := *r
	best.ShortenOwnTimes(50)
	if !best.Qualifies() || best.Number("samples") != 500 || best.Spans[0].MS != 0 || r.Spans[0].MS != 30 {
		t.Errorf("%+v from %+v", best, r)
	}
}

func TestAnIntervalOfFewPromptsStillHoldsTheTruth(t *testing.T) {
	const truth, rounds = 0.5, 300
	random := rand.New(rand.NewPCG(3, 3))
	for _, prompts := range []int{5, 10} {
		held := 0
		for range rounds {
			q := ratio{row: fidelityKind.Figures[0]}
			for range prompts {
				q.prompts = append(q.prompts, fraction{100*truth + 10*random.NormFloat64(), 100})
			}
			var figures summary.Requests
			q.store(&figures)
			if in := figures.Intervals[q.row.Name]; *in.Low <= truth && truth <= *in.High {
				held++
			}
		}
		if t.Logf("%d prompts: %d of %d", prompts, held, rounds); held < 0.92*rounds {
			t.Error("the 95 % interval is too narrow")
		}
	}
}
