package systemone

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	asked = `{"state": "The door sticks.", "questions": {
 "broken": {"type": "bool", "question": "Is it broken?"},
 "crew": {"instructions": "Who goes?", "criteria": {"mech": "moving parts", "elec": null}},
 "risk": {"type": "score", "instructions": "How risky?", "criteria": ["low", "medium", "high"]}}}`
	answered = `{"model":"decider-1b-v3","answers":{"broken":{"type":"noul","noul":0.8712},
 "crew":{"type":"choice","choice":"mech","confidence":0.6,"probabilities":{"mech":0.8,"elec":0.2},"x_p_max":0.8},
 "risk":{"type":"score","score":1.2,"confidence":0.4,"legend":{"0":"low","1":"medium","2":"high"},"probabilities":{"0":0.1,"1":0.6,"2":0.3},
  "x_level_fit":{"0":0.12,"1":0.72,"2":0.36}}},"usage":{"input_tokens":96,"output_tokens":0}}`
)

func parse(t testing.TB, body string) *Request {
	t.Helper()
	request, fault := ParseRequest([]byte(body))
	if fault != nil {
		t.Fatal(fault)
	}
	return request
}

func one(question string) string { return `{"state": null, "questions": {"q": ` + question + `}}` }

func TestRows(t *testing.T) {
	if request := parse(t, asked); request.Rows(true) != 5 || request.Rows(false) != 3 {
		t.Errorf("got %d isolated and %d joint, want 5 and 3", request.Rows(true), request.Rows(false))
	}
	for isolated, want := range map[string]int{"true": 2, `"no"`: 2, "1": 2, "false": 1, "null": 1, "0": 1, `""`: 1, "[]": 1, "{}": 1} {
		request := parse(t, one(`{"type": "score", "instructions": "?", "criteria": ["a", "b"], "isolated": `+isolated+`}`))
		if request.Rows(true) != want || request.Rows(false) != 1 {
			t.Errorf("isolated %s: got %d rows, want %d", isolated, request.Rows(true), want)
		}
	}
}

func TestOptionsAreNamedAsArdanaNamesThem(t *testing.T) {
	choice := parse(t, one(`{"instructions": {"a": 1}, "options": ["a", true, null, 3, "a"]}`)).Questions[0]
	if diff := cmp.Diff([]string{"a", "True", "None", "3"}, choice.Options); diff != "" {
		t.Error(diff)
	}
	score := parse(t, one(`{"type": "score", "instructions": "?", "criteria": {"10": "high", "2": "low"}}`)).Questions[0]
	if strings.Join(score.Options, "") != "01" || Name(score.Levels[0]) != "low" {
		t.Errorf("%+v", score)
	}
	parse(t, one(`{"type": "noul", "criteria": {"true": "it leaks"}}`))
}

func TestFaultyRequests(t *testing.T) {
	for body, want := range map[string]string{
		``:                              "missing",
		`{`:                             "json_invalid",
		`[]`:                            "model_attributes_type",
		`{"questions": {}}`:             "missing",
		`{"state": 1, "questions": []}`: "dict_type",
		`{"state": 1, "questions": {}, "model": 2}`:                                         "string_type",
		one(`{"type": "noul"}`):                                                             "value_error",
		one(`{"type": "rank", "instructions": "?"}`):                                        "value_error",
		one(`{"instructions": "?", "criteria": ["a", "a"]}`):                                "value_error",
		one(`{"type": "score", "instructions": "?", "criteria": {"low": 1, "high": 2}}`):    "value_error",
		one(`{"type": "score", "instructions": "?", "criteria": [0,1,2,3,4,5,6,7,8,9,10]}`): "value_error",
	} {
		if _, fault := ParseRequest([]byte(body)); fault == nil || fault.Type != want {
			t.Errorf("%s: got %+v, want %s", body, fault, want)
		}
	}
}

func TestValidate(t *testing.T) {
	request := parse(t, asked)
	if got, err := request.Validate([]byte(answered), true); err != nil || got != (Response{"decider-1b-v3", 96, true}) {
		t.Fatalf("%+v, %v", got, err)
	}
	const ardanaOnly, everyone = true, false
	for _, c := range []struct {
		from, to, fault string
		ardanaOnly      bool
	}{
		{`"noul":0.8712`, `"noul":0,"new":[]`, "", everyone},
		{`"noul":0.8712`, `"noul":1`, "", everyone},
		{`"mech":0.8,"elec":0.2`, `"mech":0.5,"elec":0.5`, "", everyone},
		{`"elec":0.2`, `"elec":0.2001`, "", everyone},
		{`"score":1.2`, `"score":1.208`, "", everyone},

		{answered, "<html>", "HTML", everyone},
		{answered, "", "empty", everyone},
		{answered, "null", "not one whole JSON object", everyone},
		{answered, answered[:80], "not one whole JSON object", everyone},
		{answered, answered + "{}", "not one whole JSON object", everyone},
		{`"decider-1b-v3"`, `""`, `"model" is empty`, everyone},
		{`"broken"`, `"Broken"`, `"broken" is missing`, everyone},
		{`"answers":{`, `"answers":{"more":{},`, "4 answers to 3 questions", everyone},
		{`"type":"noul"`, `"type":"bool"`, "its type", everyone},
		{`"noul":0.8712`, `"noul":1.5`, "not a number from 0 to 1", everyone},
		{`"noul":0.8712`, `"noul":"0.8"`, "not a number", everyone},
		{`"noul":0.8712`, `"noul":1e999`, "not a number", everyone},
		{`"noul":0.8712`, `"noul":null`, "is null", everyone},
		{`"score":1.2`, `"Score":1.2`, `"score" is missing`, everyone},
		{`"score":1.2`, `"score":null`, "is null", everyone},
		{`"score":1.2`, `"score":2.2`, "from 0 to 2", everyone},
		{`"score":1.2`, `"score":1.3`, "probabilities give 1.2", everyone},
		{`"confidence":0.6`, `"confidence":-0.1`, "confidence", everyone},
		{`"choice":"mech"`, `"choice":"chef"`, "was not offered", everyone},
		{`"choice":"mech"`, `"choice":"elec"`, "another option 0.8", everyone},
		{`"elec":0.2`, `"elec":0.2,"chef":0`, "not offered", everyone},
		{`"elec":0.2`, `"elec":0.3`, "sum to 1.1", everyone},
		{`"1":"medium"`, `"1":"mid"`, "legend", everyone},
		{`"1":"medium",`, ``, "legend", everyone},
		{`"input_tokens":96`, `"input_tokens":9.5`, "whole number", everyone},
		{`"usage"`, `"use"`, `"usage" is missing`, everyone},

		{`"elec":0.2`, `"elec":0.2002`, "sum to", ardanaOnly},
		{`"score":1.2`, `"score":1.21`, "probabilities give", ardanaOnly},
		{`"mech":0.8,"elec":0.2`, `"mech":0.499,"elec":0.501`, "another option", ardanaOnly},
		{`"1":"medium"`, `"1":null`, "legend", ardanaOnly},
		{`"output_tokens":0`, `"output_tokens":3`, "generates none", ardanaOnly},
	} {
		for _, ardana := range []bool{true, false} {
			_, err := request.Validate([]byte(strings.Replace(answered, c.from, c.to, 1)), ardana)
			refused := c.fault != "" && (ardana || !c.ardanaOnly)
			if refused != (err != nil) || refused && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("%.40s, Ardana %v: got %v, want %q", c.to, ardana, err, c.fault)
			}
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(asked, answered, true)
	f.Fuzz(func(t *testing.T, body, reply string, ardana bool) {
		request, fault := ParseRequest([]byte(body))
		if fault != nil {
			return
		}
		if request.Rows(true) < len(request.Questions) {
			t.Fatal("a question costs no row")
		}
		if response, err := request.Validate([]byte(reply), ardana); err == nil && (response.Model == "" || response.InputTokens < 0) {
			t.Fatalf("accepted %+v", response)
		}
	})
}
