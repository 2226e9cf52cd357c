package layout

import (
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"edgesoak/internal/format/human"
)

// everywhere puts one text in every place of a document that takes text.
func everywhere(text string) *Document {
	d := &Document{
		Title: text, Subtitle: text, Headline: text, Summary: []string{text}, Findings: List{{
			Label: text, Text: text, Then: text, Quote: []string{text}, Moment: &Span{Name: text},
		}},
	}
	d.Add(text, Paragraph(text), Note(text), List{{Label: text, Text: text, Then: text}},
		Table{
			Caption: text, Note: text, Columns: []Column{{text, Label}, {text, Number}, {text, Prose}}, Rows: [][]Cell{Cells(text, text, text)},
		},
		Timeline{Groups: []Span{{Name: text}}, Panels: []Panel{{Title: text, Series: []Series{{Name: text}}}}},
		Plots{{Title: text}}, Scatter{Title: text, Points: []Point{{Name: text}}},
		Intervals{Title: text, Levels: []Level{{Name: text, Value: 1}}, Rows: []Interval{{Name: text, Text: text, Low: 1, Value: 2, High: 3}}},
		Ranking(text, text, []Ranked{{Name: text, File: text, Text: text, Result: Cell{Text: text}}}))
	return d
}

func render(t testing.TB, d *Document) (text, markdown, page string) {
	t.Helper()
	var a, b, c strings.Builder
	for _, err := range []error{d.Text(&a, Screen{}), d.Markdown(&b), d.HTML(&c)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return a.String(), b.String(), c.String()
}

func FuzzTextNeverChangesTheStructure(f *testing.F) {
	for _, seed := range []string{"</script><img src=x onerror=alert(1)>", "a | b\n# c", "\x1b[2J\u202e", `"'><!--`, `\|`, "%s%!", "\xff"} {
		f.Add(seed)
	}
	escaped := regexp.MustCompile(`\\.`)
	_, cleanMarkdown, cleanPage := render(f, everywhere("x"))
	f.Fuzz(func(t *testing.T, hostile string) {
		text, markdown, page := render(t, everywhere("x"+hostile))
		if strings.ContainsAny(text, "\x1b\r\a\u009b\u202e") {
			t.Errorf("the terminal gets a control character: %q", text)
		}
		if got, want := strings.Count(page, "<"), strings.Count(cleanPage, "<"); got != want {
			t.Errorf("the page has %d tags, not %d", got, want)
		}
		markdown = strings.ReplaceAll(escaped.ReplaceAllString(markdown, ""), "&#8288;", "")
		for _, mark := range []string{"\n", "|", "<", ">", "*", "`", "[", "#", "~", "$"} {
			if got, want := strings.Count(markdown, mark), strings.Count(cleanMarkdown, mark); got != want {
				t.Errorf("Markdown has %d of %q, not %d", got, mark, want)
			}
		}
	})
}

func TestMarkdownMakesNoLinksMentionsOrLists(t *testing.T) {
	for text, want := range map[string]string{
		"ttft_ms.p95":      "ttft_ms.p95",
		"_x_":              `\_x\_`,
		"![a](b)":          `!\[a\](b)`,
		"@team #12":        `@&#8288;team \#&#8288;12`,
		"http://a www.b.c": "http&#8288;://a www&#8288;.b.c",
		"- item":           `\- item`,
		"12. item":         `12\. item`,
		"&lt;":             "&amp;lt;",
	} {
		if got := markdownStart(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestTextTables(t *testing.T) {
	d := &Document{Headline: "DONE", Simulated: true}
	d.Add("Nothing", Table{}, List{}, Paragraph(""))
	d.Add("Groups", Table{
		Columns: []Column{{"group", Label}, {"unused", Number}, {"°C", Number}},
		Rows:    [][]Cell{Cells("A", "", "101.5"), Cells("longer", "", "")},
	})
	got, _, _ := render(t, d)
	want := "DONE  SIMULATED\n\nGroups\n  group      °C\n  A       101.5\n  longer      -\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestWideTablesKeepEveryCellWithinTheScreen(t *testing.T) {
	table := Table{Columns: []Column{{"name", Label}, {"why", Prose}}, Rows: [][]Cell{Cells("row", strings.Repeat("word ", 60))}}
	for i := range 30 {
		table.Columns = append(table.Columns, Column{"column", Number})
		table.Rows[0] = append(table.Rows[0], Cell{Text: "cell" + strconv.Itoa(i) + "!"})
	}
	d := &Document{}
	d.Add("", table)
	text, _, _ := render(t, d)
	for line := range strings.Lines(text) {
		if width(line) > maxColumns+1 {
			t.Errorf("too wide: %q", line)
		}
	}
	if words, cells := strings.Count(text, "word"), strings.Count(text, "!"); words != 60 || cells != 30 {
		t.Errorf("%d words and %d cells are left of 60 and 30:\n%s", words, cells, text)
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range [][2]string{
		{human.Figure(812.44), "812"}, {human.Figure(18.5), "18.5"}, {human.Figure(0.012345), "0.0123"},
		{human.Figure(123456.7), "123457"}, {human.Figure(0), "0"},
		{human.Figure(9.996), "10.0"}, {human.Figure(9.994), "9.99"}, {human.Figure(99.96), "100"},
		{human.Against(2500.04, 2500), "2500.04"}, {human.Against(139.96, 140), "139.96"},
		{human.Against(140, 140), "140"}, {human.Against(0.02, 0), "0.0200"},
		{human.Percent(0.99999), "99.999 %"}, {human.Percent(1), "100 %"}, {human.Percent(0.00001), "0.00100 %"},
		{human.Bytes(1023), "1023 B"}, {human.Bytes(3 << 29), "1.50 GiB"},
		{human.Duration(250), "250 ms"}, {human.Duration(61_240), "61.2 s"}, {human.Duration(179_700),
			"3 min"}, {human.Duration(7_199_000), "2 h"}, {human.Duration(11_520_000), "3 h 12 min"},
		{human.Clock(90_061_900), "25:01:01"}, {human.Clip("héllo", 3), "hé…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
	if text, err := json.Marshal(Values{1.23456789, math.NaN(), 2e7}); string(text) != "[1.23457,null,2e+07]" {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestRoundingNeverCrossesABound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bound := rapid.Float64Range(0, 1e5).Draw(t, "bound")
		value := bound + rapid.Float64Range(-1, 1).Draw(t, "offset")
		shown, err := strconv.ParseFloat(human.Against(value, bound), 64)
		if err != nil || (shown > bound) != (value > bound) || (shown < bound) != (value < bound) {
			t.Fatalf("%v is shown as %v beside %v", value, shown, bound)
		}
	})
}

func TestTextFitsANarrowTerminal(t *testing.T) {
	d, long := &Document{}, strings.Repeat("word ", 40)
	wide := Table{Rows: [][]Cell{nil}}
	for range 12 {
		wide.Columns, wide.Rows[0] = append(wide.Columns, Column{"latency", Number}), append(wide.Rows[0], Cell{Text: "1"})
	}
	d.Add("Title", Paragraph(long), List{{Text: long}}, wide)
	var text strings.Builder
	if err := d.Text(&text, Screen{Columns: 80}); err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(text.String(), "\n") {
		if width(line) > 80 {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestALongKeyBreaksAtADot(t *testing.T) {
	if got := strings.Join(wrap("config.engines.main.settings.args", 31), "|"); got != "config.engines.main.settings.|args" {
		t.Error(got)
	}
}
