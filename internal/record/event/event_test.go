package event

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"edgesoak/trace"
)

func TestAPayloadIsWrittenAsTheReleaseWroteIt(t *testing.T) {
	e := With(trace.Event{ElapsedMS: 5, Group: "B"}, Send{PromptID: "p", PromptBytes: 12, InputTokens: math.NaN(), ScheduledMS: 0})
	const want = `{"elapsed_ms":5,"kind":"send","group":"B","values":{"prompt_bytes":12,` +
		`"scheduled_ms":0},"labels":{"class":"","prompt_id":"p"}}`
	if line, err := json.Marshal(e); err != nil || string(line) != want {
		t.Errorf("got %s, %v", line, err)
	}
	if got := Read[Send](e); got.PromptID != "p" || got.PromptBytes != 12 || !math.IsNaN(got.InputTokens) ||
		got.ScheduledMS != 0 || got.Turn != 0 {
		t.Errorf("read back as %+v", got)
	}
}

func TestTheManualNamesEveryField(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/run-folder.md")
	if err != nil {
		t.Fatal(err)
	}
	_, events, _ := strings.Cut(string(manual), "## Events")
	for _, payload := range []Payload{
		Send{}, Dropped{}, Cooldown{}, SyncPulse{}, Agent{}, Stall{}, Counters{}, Moment{}, Span{}, ToolRun{},
		OOMKill{}, Swap{}, ThrottleEnd{}, SensorFault{}, MeterCounter{}, PowerMode{}, ClockStep{}, Warning{},
	} {
		row := regexp.MustCompile("(?m)^\\|[^|\n]*`" + string(payload.kind()) + "`.*").FindString(events)
		eachField(reflect.ValueOf(payload), func(name string, _ bool, _ reflect.Value) {
			if !strings.Contains(row, "`"+name+"`") {
				t.Errorf("the row of %s lacks %s", payload.kind(), name)
			}
		})
	}
}
