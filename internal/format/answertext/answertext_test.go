package answertext

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

const prose = "Close the inlet valve, let the pressure out, and turn the cartridge a quarter turn to the left. "

func TestBrokenAnswers(t *testing.T) {
	times := strings.Repeat
	ended, cut, forced := Circumstances{}, Circumstances{Cut: true}, Circumstances{Cut: true, Forced: true}
	brief, limited := Circumstances{Cut: true, MaxTokens: 4}, Circumstances{Cut: true, MaxTokens: 64}
	const soup = `4%C"0;H(+8&A=.2!G<7*D#-5@B/9:E$1,F>3'6?)`
	for _, c := range []struct {
		name, text string
		Circumstances
		broken, loops bool
	}{
		{"NaN weights", times("6", 64), cut, true, true},
		{"NaN weights at a fixed length", times("6", 64), forced, true, true},
		{"sixteen dots", times(".", 16), ended, true, false},
		{"sixteen dots from a program", times(".", 16) + "\r\n", ended, true, false},
		{"eight tokens", "GGGGGGGG", forced, true, false},
		{"Ollama's 31 repeats", times("G", 31), cut, true, false},
		{"a word", "The" + times(" the", 20), ended, true, true},
		{"a phrase", times("I am a ", 12), forced, true, true},
		{"a sentence", times("I am sorry. ", 12), cut, true, true},
		{"Chinese", times("的", 40), cut, true, true},
		{"a special token", times("<unk>", 16), cut, true, true},
		{"line breaks", times("\n", 40), ended, true, true},
		{"commas and line breaks", ",\n,,\n\n, ,\n,,,\n.", cut, true, false},
		{"characters of no width", "\u200b\ufeff\u200d\u2060\u200c\ufe0f\u200b\u00ad", cut, true, false},
		{"a byte order mark, and then a loop", "\ufeff" + times("I am a ", 12), cut, true, true},
		{"one loop after another", times("G", 40) + times("3", 90), cut, true, true},
		{"a good first token", "Sure" + times("G", 60), forced, true, true},
		{"a first word and a digit", "Sure" + times("3", 60), cut, true, true},
		{"an RK3588's padding tokens", "答案是：一共有3" + times("[PAD151935]", 20) + "[PAD15", ended, true, true},
		{"unused tokens at a fixed length", "Okay" + times("<unused32><unused7><unused19>", 6), forced, true, true},
		{"a good start, and then G until Ollama stops it", prose + times("G", 31), ended, true, false},
		{"a good start, and then &", prose + times("&", 40) + "\n", ended, true, false},
		{"a good start, and then token 0", prose + times("!", 40), limited, true, false},
		{"a good start, and then no text", prose + times("\ufffd", 30), cut, true, false},
		{"control characters", "\x01\ufffd\x1b\x02\x00\ufffd\x03", cut, true, false},
		{"NaN under sampling", soup, forced, true, false},
		{"a good start, and then NaN under sampling", prose + soup, cut, true, false},
		{"JSON that breaks down", `{"a": "` + times("G", 60), cut, true, true},

		{"a cheer", prose + times("!", 400), limited, false, true},
		{"a made-up key", prose + "sk-" + times("x", 200), cut, false, true},
		{"padding tokens after the end", prose + times("<pad>", 30), forced, false, true},
		{"a formula", "(A1+B2)*C3-D4/90=(46*56)-0.8667=2575.1333", ended, false, false},
		{"the same label for seven items", times("positive\n", 7), ended, false, true},
		{"one label until the limit", times("positive\n", 7), cut, true, true},
		{"one label forty times", times("yes, ", 40), ended, true, true},
		{"twelve stars", times("⭐", 12), ended, false, true},
		{"a list in a block of code", "```json\n[" + times(`"ok",`, 30), cut, false, true},
		{"one token that is a ruler", times("-", 16), brief, false, false},
		{"four tokens that are a heading", "Report\n" + times("=", 48), brief, false, true},
		{"prose", prose, ended, false, false},
		{"a late loop", prose + times("and again ", 60), cut, false, true},
		{"SmolLM2 at q4_0", "The boiling water is a very good idea." + times(" It is a very good idea.", 20), cut, false, true},
		{"an answer that had to go on", times("Yes. ", 20), forced, false, true},
		{"padding", "4" + times("\n", 60), forced, false, true},
		{"a third", "0." + times("3", 60), cut, false, true},
		{"a large number", "1" + times("0", 15), ended, false, false},
		{"a short number", "11111111", ended, false, false},
		{"a list in JSON", "[" + times("0, ", 30) + "0]", ended, false, true},
		{"JSON that was cut", `{"a": "` + times("x", 60), cut, false, true},
		{"a rule above text", times("=", 40) + "\n" + prose, cut, false, false},
		{"a table", "| a | b |\n|" + times("-", 36) + "|\n" + prose, cut, false, false},
		{"a blank to fill in", "Name: " + times("_", 40), ended, false, true},
		{"an ellipsis", "...", cut, false, false},
		{"three characters of no width", "\u200b\u200b\u200b", cut, false, false},
		{"twelve hearts", times("❤\ufe0f", 12), ended, false, true},
		{"nothing", "", cut, false, false},
	} {
		if _, loops := FirstLoop(c.text); Broken(c.text, c.Circumstances) != c.broken || loops != c.loops {
			t.Errorf("%s: broken %v, loops %v", c.name, Broken(c.text, c.Circumstances), loops)
		}
	}
}

func TestTheShortestLoopIsFoundAtAnyPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.StringMatching(`[A-Z][A-Z ]{0,39}`).Draw(t, "unit")
		before := prose[:rapid.IntRange(0, len(prose)).Draw(t, "before")]
		repeats := max(fewestRepeats, (shortestLoop+len(unit)-1)/len(unit))
		loop, found := FirstLoop(before + strings.Repeat(unit, repeats) + prose)
		if !found || loop.Start > len(before) || loop.End <= len(before) {
			t.Fatalf("got %+v, %v", loop, found)
		}
	})
}

func TestLocateFindsAPhraseHoweverItIsSpelt(t *testing.T) {
	for _, c := range []struct{ check, text, want string }{
		{"pour out", "Then **Pour**\n  out the acid.", "Pour**\n  out"},
		{"don't re-use", "Don’t re\u2011use it", "Don’t re\u2011use"},
		{"a.b (c)", "axb (c), a.b (c)", "a.b (c)"},
		{`/\d+ bar/`, "at 12 BAR", "12 BAR"},
		{"pour out", "So po\u00adur\u200b out.", "po\u00adur\u200b out"},
		{"acid", "water", ""},
		{"/(/", "(", ""},
	} {
		if at, found := Locate(c.check, c.text); c.text[at.Start:at.End] != c.want || found != (c.want != "") {
			t.Errorf("%q in %q: %+v, %v", c.check, c.text, at, found)
		}
		if c.want != "" && c.check[0] != '/' && !strings.Contains(Normalise(c.text), Normalise(c.check)) {
			t.Errorf("a check does not find %q in %q", c.check, c.text)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(prose + strings.Repeat("é的", 20))
	f.Add(strings.Repeat("\x80", 40))
	f.Fuzz(func(t *testing.T, text string) {
		Broken(text, Circumstances{Cut: true})
		if loop, found := FirstLoop(text); found && (loop.length() < shortestLoop || utf8.ValidString(text) && !utf8.ValidString(loop.Unit)) {
			t.Errorf("got %+v", loop)
		}
	})
}

func BenchmarkFirstLoop(b *testing.B) {
	text := prose + "Keep it upright, because it is full of water. Wet the seals of the new one with clean water, never with oil or grease."
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		FirstLoop(text)
	}
}
