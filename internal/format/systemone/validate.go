package systemone

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// ValidationRule says in a manifest what a successful decision had to meet.
const ValidationRule = "status 200; one JSON object; a constant model; exactly the questions asked, each of its type; " +
	"every number present and in range; probabilities over the offered options that sum to 1 and agree with the choice or score"

// Response is what a valid response says besides its answers.
type Response struct {
	Model       string // the profile's name, never the request's
	InputTokens int
	// Isolated is set when a score shows that each level had a row of its own.
	Isolated bool
}

// object keeps values raw: a struct would read a missing or null number as 0,
// which is a valid probability, and would match keys in any letter case.
type object map[string]json.RawMessage

// Validate checks that body is a usable answer to r, which is not to say a
// correct one. Ardana is held to its own rounding; another server gets more room.
func (r *Request) Validate(body []byte, ardana bool) (Response, error) {
	var top object
	if json.Unmarshal(body, &top) != nil || top == nil {
		return Response{}, notAnObject(body)
	}
	var response Response
	var err error
	if response.Model, err = top.text("model"); err != nil {
		return Response{}, err
	}
	answers, err := top.object("answers")
	if err != nil {
		return Response{}, err
	}
	for _, question := range r.Questions {
		answer, err := answers.object(question.ID)
		if err != nil {
			return Response{}, fmt.Errorf("answers: %w", err)
		}
		if err := question.validate(answer, ardana); err != nil {
			return Response{}, fmt.Errorf("answer %q: %w", question.ID, err)
		}
		response.Isolated = response.Isolated || question.Type == Score && !absent(answer["x_level_fit"])
	}
	if len(answers) != len(r.Questions) {
		return Response{}, fmt.Errorf("there are %d answers to %d questions", len(answers), len(r.Questions))
	}
	if response.InputTokens, err = validateUsage(top, ardana); err != nil {
		return Response{}, err
	}
	return response, nil
}

func notAnObject(body []byte) error {
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
		return errors.New("the body is empty")
	case body[0] == '<':
		return errors.New("the body is HTML, not JSON; is the url that of the API?")
	}
	return fmt.Errorf("the body is not one whole JSON object: %.60q", body)
}

func validateUsage(top object, ardana bool) (inputTokens int, err error) {
	usage, err := top.object("usage")
	if err != nil {
		return 0, err
	}
	var counts [2]float64
	for i, key := range []string{"input_tokens", "output_tokens"} {
		if counts[i], err = usage.number(key, math.MaxInt32); err != nil {
			return 0, fmt.Errorf("usage: %w", err)
		}
		if counts[i] != math.Trunc(counts[i]) {
			return 0, fmt.Errorf("usage: %q is %v, not a whole number", key, counts[i])
		}
	}
	if ardana && counts[1] != 0 {
		return 0, fmt.Errorf(`usage: "output_tokens" is %v, but Ardana generates none`, counts[1])
	}
	return int(counts[0]), nil
}

// slack covers binary fractions at the very edge of a tolerance.
const slack = 1e-9

func (q Question) validate(answer object, ardana bool) error {
	if kind, err := answer.text("type"); err != nil {
		return err
	} else if kind != q.Type {
		return fmt.Errorf("its type is %.40q, and the question's %q", kind, q.Type)
	}
	if q.Type == Noul {
		_, err := answer.number(Noul, 1)
		return err
	}
	if _, err := answer.number("confidence", 1); err != nil {
		return err
	}
	probabilities, rounding, err := q.probabilities(answer, ardana)
	if err != nil {
		return err
	}
	if q.Type == Choice {
		return q.validateChoice(answer, probabilities, ardana)
	}
	return q.validateScore(answer, probabilities, rounding, ardana)
}

// probabilities returns them in the options' order, with the most that rounding can have moved each.
func (q Question) probabilities(answer object, ardana bool) (values []float64, rounding float64, err error) {
	byOption, err := answer.object("probabilities")
	if err != nil {
		return nil, 0, err
	}
	sum, decimals := 0.0, 2
	for _, option := range q.Options {
		p, err := byOption.number(option, 1)
		if err != nil {
			return nil, 0, fmt.Errorf("probabilities: %w", err)
		}
		_, fraction, _ := strings.Cut(strconv.FormatFloat(p, 'f', -1, 64), ".")
		values, sum, decimals = append(values, p), sum+p, max(decimals, len(fraction))
	}
	if len(byOption) != len(q.Options) {
		return nil, 0, errors.New("probabilities: there is one for an option that was not offered")
	}
	rounding, room := 0.5*math.Pow10(-decimals), 0.05
	if ardana {
		rounding, room = 0.00005, 0
	}
	if math.Abs(sum-1) > max(room, float64(len(values))*rounding)+slack {
		return nil, 0, fmt.Errorf("its probabilities sum to %.5g, not 1", sum)
	}
	return values, rounding, nil
}

func (q Question) validateChoice(answer object, probabilities []float64, ardana bool) error {
	var choice string
	if absent(answer[Choice]) || json.Unmarshal(answer[Choice], &choice) != nil {
		return errors.New(`"choice" is missing, null or not text`)
	}
	at := slices.Index(q.Options, choice)
	if at < 0 {
		return fmt.Errorf("the choice %.60q was not offered", choice)
	}
	room := 0.005
	if ardana {
		room = 0
	}
	if top := slices.Max(probabilities); probabilities[at] < top-room-slack {
		return fmt.Errorf("the choice %.60q has the probability %v, and another option %v", choice, probabilities[at], top)
	}
	return nil
}

func (q Question) validateScore(answer object, probabilities []float64, rounding float64, ardana bool) error {
	score, err := answer.number(Score, float64(len(q.Levels)-1))
	if err != nil {
		return err
	}
	expected, room := 0.0, 0.02+rounding
	for level, p := range probabilities {
		expected, room = expected+float64(level)*p, room+float64(level)*rounding
	}
	if ardana {
		room = 0.008
	}
	if math.Abs(score-expected) > room+slack {
		return fmt.Errorf("the score is %v, but its probabilities give %.4g", score, expected)
	}
	legend, err := answer.object("legend")
	if err != nil {
		return err
	}
	for level, key := range q.Options {
		entry, asked := legend[key], q.Levels[level]
		switch {
		case entry == nil || len(legend) != len(q.Levels):
			return errors.New("its legend does not have exactly the question's levels")
		case absent(entry) && !ardana:
		case asked[0] == '"' && (entry[0] != '"' || Name(entry) != Name(asked)):
			return fmt.Errorf("its legend has %.60s for the level %.60s", entry, asked)
		}
	}
	return nil
}

func (o object) field(key string) (json.RawMessage, error) {
	switch value := o[key]; {
	case value == nil:
		return nil, fmt.Errorf("%.60q is missing", key)
	case absent(value):
		return nil, fmt.Errorf("%.60q is null", key)
	default:
		return value, nil
	}
}

func (o object) object(key string) (inner object, err error) {
	value, err := o.field(key)
	if err == nil && json.Unmarshal(value, &inner) != nil {
		err = fmt.Errorf("%.60q is not an object", key)
	}
	return inner, err
}

func (o object) text(key string) (text string, err error) {
	value, err := o.field(key)
	if err == nil && (json.Unmarshal(value, &text) != nil || text == "") {
		err = fmt.Errorf("%q is empty or not text", key)
	}
	return text, err
}

// ErrNullNumber is how a server writes NaN, which no working model gives.
var ErrNullNumber = errors.New("null")

// number reads a number from 0 to most.
func (o object) number(key string, most float64) (number float64, err error) {
	if string(o[key]) == "null" {
		return 0, fmt.Errorf("%.60q is %w", key, ErrNullNumber)
	}
	value, err := o.field(key)
	if err == nil && (json.Unmarshal(value, &number) != nil || number < 0 || number > most) {
		err = fmt.Errorf("%.60q is %.40s, not a number from 0 to %.0f", key, value, most)
	}
	return number, err
}
