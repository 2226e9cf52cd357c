package worderror

import (
	"strings"
	"testing"
)

func TestWaysOfWritingTheSameWords(t *testing.T) {
	for want, texts := range map[string][]string{
		"set it to 25":               {"Set it to twenty five.", " set it to 25\n", "Um, SET it to twenty-five! [BLANK_AUDIO]"},
		"105 and 2300":               {"a hundred and five and two thousand three hundred", "105 & 2,300", "105 and twenty three hundred"},
		"3.14 percent":               {"three point one four per cent", "3.14%"},
		"the 21st of may 1984":       {"the twenty-first of May, nineteen eighty four", "The 21st of May 1984"},
		"at 730 am or 8":             {"at seven thirty a.m. or eight o'clock", "At 7:30am or 8:00."},
		"it is minus 5 degrees":      {"It’s minus five degrees", "it is -5°"},
		"i will not pay 5 dollars":   {"I won't pay $5", "i will not pay five dollars (laughs)"},
		"123 and 5000000":            {"one, two, three and five million", "1 2 3 and 5 million"},
		"4 colors of 2 liters":       {"four colours of two litres", "4 colors of 2 liters"},
		"fuse f 2 is 10 km away":     {"Fuse F2 is 10km away", "fuse F two is ten km away", "Fuse F-2 is 10 km away"},
		"call 5551234":               {"Call 555-1234.", "call five five five one two three four", "call 5551234"},
		"room 201 at 705":            {"room two oh one at seven oh five", "Room 201 at 7:05"},
		"oh 1 more":                  {"Oh, one more"},
		"a 32nd timer":               {"a thirty second timer", "A 30-second timer"},
		"2.5 hours":                  {"two and a half hours", "2.5 hours"},
		"3 dollars 50 cents":         {"three dollars and fifty cents", "$3.50"},
		"5 cents of 5000000 dollars": {"five cents of five million dollars", "$0.05 of $5 million"},
		"7 am at 1000 km":            {"7:00am at 1,000km", "seven a.m. at a thousand km"},
		"the wifi":                   {"the Wi-Fi", "the WiFi"},
		"the point is 0":             {"the point is zero"},
		"打 开 wifi 开 关":               {"打开WiFi开关。", "打 开 ｗｉｆｉ 开关"},
		"schön नमस्ते":               {"Scho\u0308n, नमस्ते।"},
		"":                           {"[BLANK_AUDIO]", " ... ", "♪"},
	} {
		for _, text := range texts {
			if got := strings.Join(Words(text), " "); got != want {
				t.Errorf("%q: got %q, want %q", text, got, want)
			}
		}
	}
}

func TestEdits(t *testing.T) {
	for _, c := range []struct {
		said, heard string
		want        int
	}{
		{"check the fuse", "Check the fuse.", 0}, {"check the fuse", "check the fumes", 1}, {"check the fuse", "the fuse box", 2},
		{"check the fuse", "", 3}, {"stop", "top of the hill", 4}, {"twenty five", "twenty six", 1}, {"打开灯", "打开门", 1},
	} {
		if got := Edits(Words(c.said), Words(c.heard)); got != c.want {
			t.Errorf("%q heard as %q: %d edits, want %d", c.said, c.heard, got, c.want)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add("a hundred and twenty-first point five", "It's $3.50, [um] 打开")
	f.Fuzz(func(t *testing.T, a, b string) {
		said, heard := Words(a), Words(b)
		if edits := Edits(said, heard); edits != Edits(heard, said) || edits > max(len(said), len(heard)) || Edits(said, said) != 0 {
			t.Errorf("%d edits between %q and %q", edits, said, heard)
		}
	})
}
