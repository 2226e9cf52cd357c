// Package answers lets people read what a run asked and what it got back. It
// needs only the run's folder, and holds only the few requests that it shows.
package answers

import (
	"fmt"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// Size is how much a report has room for.
type Size struct {
	// These are the most exchanges in each list.
	broken, failing, unfaithful, looping, slowest, ordinary int
	asked, answer                                           room
}

// The sizes. A prompt's question is usually at its end, and an answer's point at its start.
var (
	Page     = Size{broken: 10, failing: 20, unfaithful: 5, looping: 3, slowest: 5, ordinary: 3, asked: room{120, 400}, answer: room{1200, 0}}
	Markdown = Size{broken: 3, failing: 5, unfaithful: 2, asked: room{80, 200}, answer: room{400, 0}}
	Screen   = Size{broken: 1, failing: 1, asked: room{40, 130}, answer: room{240, 0}}
	Ending   = Size{broken: 1, asked: Screen.asked, answer: Screen.answer}
)

// WithExample adds one ordinary answer.
func (s Size) WithExample() Size {
	s.ordinary = max(s.ordinary, 1)
	return s
}

// WithFurthest adds the prompt that is furthest from the trusted model.
func (s Size) WithFurthest() Size {
	s.unfaithful = max(s.unfaithful, 1)
	return s
}

// Blocks returns the Answers section of a run.
func Blocks(run *analysis.Run, size Size) (blocks []layout.Block) {
	lists := choose(run, size)
	var requests []*metrics.Request
	for _, list := range lists {
		for _, pick := range list.picks {
			if requests = append(requests, pick.Request); pick.beside != nil {
				requests = append(requests, pick.beside)
			}
		}
	}
	texts := read(run, requests)
	for _, list := range lists {
		block := layout.Exchanges{Caption: list.caption}
		for _, pick := range list.picks {
			exchange := texts.exchange(pick.Request, size)
			exchange.Tone, exchange.Remark = list.tone, strings.TrimSpace(pick.remark+" "+exchange.Remark)
			if pick.beside != nil {
				exchange.Answers = append(exchange.Answers, texts.exchange(pick.beside, size).Answers...)
			}
			block.Items = append(block.Items, exchange)
		}
		if len(list.picks) < list.total {
			block.Caption += fmt.Sprintf(" (%d of %d)", len(list.picks), list.total)
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// Exchanges returns what each of these requests of a run asked and got, in their order.
// The remark of each says what was wrong with it.
func Exchanges(run *analysis.Run, requests []*metrics.Request, size Size) (exchanges []layout.Exchange) {
	texts := read(run, requests)
	for _, request := range requests {
		exchanges = append(exchanges, texts.exchange(request, size))
	}
	return exchanges
}

// texts holds the rows of some requests and the text of their prompts, by the request's id.
type texts struct {
	rows  map[string]*trace.Request
	asked map[string]string
}

func read(run *analysis.Run, requests []*metrics.Request) texts {
	t := texts{rows: map[string]*trace.Request{}}
	if len(requests) == 0 {
		return t
	}
	for _, request := range requests {
		t.rows[request.ID] = nil
	}
	missing := len(t.rows)
	for row := range run.Record.Requests() {
		if held, wanted := t.rows[row.ID]; wanted && held == nil {
			t.rows[row.ID] = new(row)
			if missing--; missing == 0 {
				break
			}
		}
	}
	t.asked = readPrompts(run, requests)
	return t
}

func (t texts) exchange(r *metrics.Request, size Size) layout.Exchange {
	const longestRemark = 240
	name := human.Clip(r.PromptID, 40)
	if r.ConversationTurn > 0 {
		name += fmt.Sprintf(", turn %d", r.ConversationTurn)
	}
	exchange := layout.Exchange{
		Title:  fmt.Sprintf("Prompt %s in %s at %s", name, r.Group, human.Clock(r.SentMS)),
		Moment: &layout.Span{Name: human.Clip(r.ID, 24) + ", sent", FromMS: r.SentMS, ToMS: r.DoneMS},
		Asked:  passage("Asked", t.asked[r.ID], nil, size.asked),
	}
	if row := t.rows[r.ID]; row != nil {
		exchange.Answers = []layout.Passage{answerPassage("Answered", row, size.answer)}
		exchange.Remark = human.Clip(strings.Join(row.AnswerFaults, "; ")+row.Error, longestRemark) // a row has only one of the two
		addHeard(&exchange, row, size.asked)
		if reference, difference := referencePassage(row, size.answer); reference.Pieces != nil {
			exchange.Answers, exchange.Remark = []layout.Passage{reference}, exchange.Remark+difference
		}
	}
	return exchange
}
