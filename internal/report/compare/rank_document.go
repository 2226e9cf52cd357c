package compare

import (
	"fmt"
	"slices"
	"strconv"

	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
)

// lead says who is first, by how much, and how sure that is: in short, and in full.
func (r *Ranking) lead() (headline string, item layout.Item) {
	placed, in := r.placed(), " in "+r.String()
	if len(placed) == 0 {
		text := fmt.Sprintf("No set-up that finished, was not rejected and kept its answers has %s.", r.Subject)
		return "none can be ranked", layout.Item{Tone: layout.Doubt, Text: text}
	}
	first := placed[0]
	text := fmt.Sprintf("In %s, %s has %s", r.explained(), first.Name, r.amount(first.Value))
	if len(placed) == 1 {
		return first.Name + " is the only one to rank" + in, layout.Item{Text: text + "."}
	}
	others := placed[1:]
	text += fmt.Sprintf(", and the next, %s, has %s.", others[0].Name, r.amount(others[0].Value))
	doubtful := func(more, next string) layout.Item {
		return layout.Item{Tone: layout.Doubt, Text: text + " " + more, Then: next}
	}
	if why, next := r.whyNoLeader(first, others); why != "" {
		return "no leader can be named" + in, doubtful(why, next)
	}
	if doubt, found := first.setup.doubt(r.Subject); found {
		return first.Name + " is first" + in + ", but in doubt", doubtful("But "+doubt.Message+".", "Next: "+doubt.Remedy)
	}
	if others[0].figure.favours < 0 && others[0].Ratio != nil {
		text += " The first " + others[0].figure.lead() + "."
	}

	const soak = "Next: Run it for as long as the product must last, on more than one unit."
	notBehind := slices.DeleteFunc(slices.Clone(others), func(row *Standing) bool { return row.figure.favours < 0 })
	unbeaten := slices.DeleteFunc(slices.Clone(notBehind), func(row *Standing) bool { return !r.named && row.pair.leader == first.setup })
	unconfirmed := slices.ContainsFunc(others, func(row *Standing) bool { return !row.figure.confirmed })
	switch tied := r.tiedNames(); {
	case len(tied) > 1:
		text += " That is too small a difference to matter."
		if !others[0].Tie {
			text += " The noise could still hide a larger one."
		}
		return human.Some(tied, 3) + " tie" + in, layout.Item{Text: text, Then: nextOtherFigure}
	case len(unbeaten) > 0 && unbeaten[0].Result == NotTested:
		return first.Name + " is first" + in + ", unconfirmed", doubtful("These runs do not show the noise of that figure.", nextRepeat)
	case len(unbeaten) > 0:
		return first.Name + " is first" + in + ", but not clearly",
			doubtful("It is not clearly ahead of "+unbeaten[0].Name+".",
				"Next: Choose between them by another figure, or make more repeats of both.")
	case len(notBehind) > 0:
		text += " It is level with " + notBehind[0].Name + " in that figure, ahead of it in another, and behind it in none."
		in = ""
	}
	if unconfirmed {
		return first.Name + " leads" + in + ", unconfirmed", doubtful("Without repeats that is "+string(Unconfirmed)+".", nextRepeat)
	}
	return first.Name + " leads" + in, layout.Item{Tone: layout.Good, Text: text + " Repeats confirm its lead over every other.", Then: soak}
}

func (r *Ranking) whyNoLeader(first *Standing, others []*Standing) (why, next string) {
	for _, row := range others {
		switch {
		case row.Result == Withheld:
			return fmt.Sprintf("But %s cannot be held against it: %s.", row.Name, row.Reason), nextSameTest
		case !r.named && row.pair.unlike != "":
			return fmt.Sprintf("But %s cannot be held against it: %s.", row.Name, row.pair.unlike), nextFixLength
		case !r.named && row.pair.leader == row.setup:
			return fmt.Sprintf("But %s is ahead of it in some figure, and behind it in none.", row.Name), nextChoose
		case row.pair.failsMore(first.setup) != "":
			return "But " + row.pair.failsMore(first.setup) + ".", "Next: Add a criterion for that, and run again."
		}
	}
	return "", ""
}

func (r *Ranking) tiedNames() (names []string) {
	for _, row := range r.placed() {
		if *row.Rank == 1 {
			names = append(names, row.Name)
		}
	}
	return names
}

// leftOut names the first few set-ups that have no place because of their answers.
func (r *Ranking) leftOut() (list layout.List) {
	const shown = 2
	for _, row := range r.Rows {
		if row.damaged && len(list) < shown {
			list = append(list, layout.Item{Label: row.Name, Tone: layout.Bad, Text: "no place, because " + row.Reason + "."})
		}
	}
	return list
}

func (r *Ranking) blocks() []layout.Block {
	var rows []layout.Ranked
	chart := layout.Intervals{
		Title: r.String() + ", against the first", Note: "with 95 % intervals", Ratios: true, Levels: []layout.Level{{Name: "equal", Value: 1}},
	}
	for i, row := range r.Rows {
		standing := row.figure.judgement()
		if i == 0 && row.Rank != nil {
			standing = layout.Cell{Text: "first"}
		} else if row.Reason != "" {
			standing = layout.Cell{Text: row.Reason, Tone: layout.Quiet}
		}
		rows = append(rows, layout.Ranked{
			Name: row.Name, Result: row.setup.verdictCell(), Value: row.Value, Text: r.amount(row.Value),
			More: append(layout.Cells(strconv.Itoa(len(row.setup.Runs)), human.Optional(row.Ratio, times)), standing),
		})
		if row.Ratio != nil {
			chart.Rows = append(chart.Rows, row.figure.interval(row.Name))
		}
	}
	more := append(layout.Columns(layout.Number, "runs", "ratio"), layout.Column{Title: "against the first", Kind: layout.Prose})
	table := layout.Ranking("set-up", r.String(), rows, more...)
	for i, row := range r.Rows {
		table.Rows[i][0].Text = human.Optional(row.Rank, human.Exact)
	}
	return []layout.Block{table, chart}
}
