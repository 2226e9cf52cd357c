// Package systemone knows the /v1/systemone decision API as Ardana serves it:
// what a request asks, what it costs, and whether a response answers it.
package systemone

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The types of question.
const (
	Noul   = "noul"
	Choice = "choice"
	Score  = "score"
)

// Request is what a body asks.
type Request struct {
	Model     string // empty for the server's default
	State     json.RawMessage
	Questions []Question // in the body's order
}

// Question is one question, with its aliases resolved.
type Question struct {
	ID   string
	Type string
	// Options are the keys of the answer's probabilities: a choice's names, or
	// "0" to "n-1" for a score.
	Options []string
	// Levels are a score's descriptions, lowest first.
	Levels []json.RawMessage
	// Joint is set when a score asks for one row in place of one a level.
	Joint bool
}

// Fault is why a body is no request. A server answers it with status 422.
type Fault struct {
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
	Type     string   `json:"type"`
}

func (f *Fault) Error() string {
	if len(f.Location) > 1 {
		return strings.Join(f.Location[1:], ".") + ": " + f.Message
	}
	return f.Message
}

// Question returns the id of the question at fault, or "".
func (f *Fault) Question() string {
	if len(f.Location) > 2 {
		return f.Location[2]
	}
	return ""
}

func fault(kind, message string, location ...string) *Fault {
	return &Fault{Location: append([]string{"body"}, location...), Message: message, Type: kind}
}

// MeansDefault reports whether a request's model stands for the server's default.
func MeansDefault(model string) bool { return model == "" || strings.HasPrefix(model, "jev-") }

// Rows counts the forward passes that the request costs. Whether a score's
// levels are isolated is a property of the model.
func (r *Request) Rows(isolatedLevels bool) int {
	rows := 0
	for _, question := range r.Questions {
		if rows++; isolatedLevels && question.Type == Score && !question.Joint {
			rows += len(question.Levels) - 1
		}
	}
	return rows
}

// ParseRequest reads a body. After a fault in a question the request is still
// returned, since a server looks at the model first.
func ParseRequest(body []byte) (*Request, *Fault) {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil, fault("missing", "the body is empty")
	}
	if !json.Valid(body) {
		return nil, fault("json_invalid", "the body is not JSON")
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields == nil {
		return nil, fault("model_attributes_type", `the body must be an object with "state" and "questions"`)
	}
	for _, key := range []string{"state", "questions"} {
		if fields[key] == nil {
			return nil, fault("missing", "this field is required", key)
		}
	}
	request := &Request{State: fields["state"]}
	if model := fields["model"]; model != nil && json.Unmarshal(model, &request.Model) != nil {
		return nil, fault("string_type", "must be text", "model")
	}
	questions, ok := members(fields["questions"])
	if !ok {
		return nil, fault("dict_type", "must be an object of questions by id", "questions")
	}
	for _, member := range questions {
		question, problem := parseQuestion(member)
		if problem != "" {
			return request, fault("value_error", problem, "questions", member.key)
		}
		request.Questions = append(request.Questions, question)
	}
	return request, nil
}

type member struct {
	key   string
	value json.RawMessage
}

// members splits a valid JSON object in order. A repeated key keeps its first
// place and its last value.
func members(object json.RawMessage) ([]member, bool) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, false
	}
	var list []member
	index := map[string]int{}
	for decoder.More() {
		token, err := decoder.Token()
		m := member{key: fmt.Sprint(token)}
		if err != nil || decoder.Decode(&m.value) != nil {
			return nil, false
		}
		if at, repeated := index[m.key]; repeated {
			list[at] = m
			continue
		}
		index[m.key] = len(list)
		list = append(list, m)
	}
	return list, true
}

func parseQuestion(m member) (q Question, problem string) {
	q = Question{ID: m.key, Type: Choice}
	var fields map[string]json.RawMessage
	if json.Unmarshal(m.value, &fields) != nil || fields == nil {
		return q, "a question must be an object"
	}
	either := func(key, alias string) json.RawMessage {
		if value := fields[key]; value != nil {
			return value
		}
		return fields[alias]
	}
	if kind := fields["type"]; kind != nil && json.Unmarshal(kind, &q.Type) != nil {
		return q, "type must be text"
	}
	instructions, criteria := either("instructions", "question"), either("criteria", "options")
	instructed := !absent(instructions) && string(instructions) != `""`
	switch q.Type {
	case Noul, "bool":
		q.Type = Noul
		var sides map[string]json.RawMessage
		if !absent(criteria) && json.Unmarshal(criteria, &sides) != nil {
			return q, `the criteria of a noul must be an object that describes "true" or "false"`
		}
		instructed = instructed || !absent(sides["true"]) || !absent(sides["false"])
	case Choice:
		if q.Options = optionNames(criteria); len(q.Options) < 2 || len(q.Options) > 255 {
			return q, "the criteria of a choice must hold 2 to 255 different options"
		}
	case Score:
		if q.Levels = scoreLevels(criteria); len(q.Levels) < 2 || len(q.Levels) > 10 {
			return q, "the criteria of a score must list 2 to 10 levels, or number them"
		}
		for level := range q.Levels {
			q.Options = append(q.Options, strconv.Itoa(level))
		}
		q.Joint = fields["isolated"] != nil && !truthy(fields["isolated"])
	default:
		return q, fmt.Sprintf("the type %.40q is none of noul, choice and score", q.Type)
	}
	if !instructed {
		return q, "instructions are missing or empty"
	}
	return q, ""
}

func absent(value json.RawMessage) bool { return value == nil || string(value) == "null" }

func truthy(raw json.RawMessage) bool {
	var value any
	_ = json.Unmarshal(raw, &value) // what does not decode stays nil
	switch value := value.(type) {
	case bool:
		return value
	case float64:
		return value != 0
	case string:
		return value != ""
	case []any:
		return len(value) > 0
	case map[string]any:
		return len(value) > 0
	}
	return false
}

func optionNames(criteria json.RawMessage) []string {
	var names []string
	if described, ok := members(criteria); ok {
		for _, option := range described {
			names = append(names, option.key)
		}
		return names
	}
	var items []json.RawMessage
	_ = json.Unmarshal(criteria, &items) // anything but a list holds no option
	seen := map[string]bool{}
	for _, item := range items {
		if name := Name(item); !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

// Name is the text that stands for a JSON value in an answer. Ardana spells
// the constants as Python does.
func Name(value json.RawMessage) string {
	switch string(value) {
	case "true":
		return "True"
	case "false":
		return "False"
	case "null":
		return "None"
	}
	text := string(value)
	_ = json.Unmarshal(value, &text) // any other value stays as it is written
	return text
}

func scoreLevels(criteria json.RawMessage) []json.RawMessage {
	var levels []json.RawMessage
	numbered, ok := members(criteria)
	if !ok {
		_ = json.Unmarshal(criteria, &levels) // anything but a list holds no level
		return levels
	}
	ranks := map[string]float64{}
	for _, level := range numbered {
		rank, err := strconv.ParseFloat(strings.TrimSpace(level.key), 64)
		if err != nil || math.IsNaN(rank) {
			return nil
		}
		ranks[level.key] = rank
	}
	slices.SortStableFunc(numbered, func(a, b member) int { return cmp.Compare(ranks[a.key], ranks[b.key]) })
	for _, level := range numbered {
		levels = append(levels, level.value)
	}
	return levels
}
