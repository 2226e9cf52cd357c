package reference

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// top lists the likeliest tokens of a whole distribution, whose indexes are the ids.
func top(probabilities []float64) (position Position) {
	for id, p := range probabilities {
		position = append(position, Token{int32(id), fmt.Sprint(" w", id), math.Log(p)}.Rounded())
	}
	slices.SortStableFunc(position, func(a, b Token) int { return int(math.Copysign(1, b.LogProb-a.LogProb)) })
	return position[:TopTokens]
}

func softmax(logits []float64) []float64 {
	sum, probabilities := 0.0, make([]float64, len(logits))
	for _, logit := range logits {
		sum += math.Exp(logit)
	}
	for i, logit := range logits {
		probabilities[i] = math.Exp(logit) / sum
	}
	return probabilities
}

// twoWays gives shares a and b to two tokens, and spreads the rest evenly over 998 more.
func twoWays(a, b float64) []float64 {
	return append([]float64{a, b}, slices.Repeat([]float64{(1 - a - b) / 998}, 998)...)
}

func TestKLOfAWorkedExample(t *testing.T) {
	want := 0.6*math.Log(0.6/0.2) + 0.2*math.Log(0.2/0.6)
	if got := KL(top(twoWays(0.6, 0.2)), top(twoWays(0.2, 0.6)), math.NaN()); math.Abs(got-want) > 1e-4 {
		t.Errorf("KL = %v, want %v", got, want)
	}
	for _, sure := range []float64{0.5, 0.999, 0.9999999} {
		if same := top(twoWays(sure, (1-sure)/2)); KL(same, same, math.NaN()) != 0 {
			t.Errorf("a position with a top token of %v is %v from itself", sure, KL(same, same, math.NaN()))
		}
	}
}

func TestListsThatShareNoTokenAreFarApart(t *testing.T) {
	reference, server := top(twoWays(0.9, 0.05)), top(twoWays(0.9, 0.05))
	for i := range server {
		server[i].ID += 5000
	}
	// The reference's token is at most as likely as the server's last, which is 0.05/998.
	if got := KL(reference, server, math.NaN()); got < 8 {
		t.Errorf("with no forced figure KL = %v, want over 8", got)
	}
	if got := KL(reference, server, -20); got < 17 {
		t.Errorf("with a forced figure of -20 KL = %v, want over 17", got)
	}
}

func TestKLIsALowerBoundThatKeepsMostOfTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, noise := range []float64{0.05, 0.5, 2, 10} {
		var listed, whole float64
		for range 200 {
			ours, theirs := make([]float64, 500), make([]float64, 500)
			for i := range ours {
				ours[i] = 4 * random.NormFloat64()
				theirs[i] = ours[i] + noise*random.NormFloat64()
			}
			p, q, exact := softmax(ours), softmax(theirs), 0.0
			for i := range p {
				exact += p[i] * math.Log(p[i]/q[i])
			}
			forced := KL(top(p), top(q), math.Log(q[top(p)[0].ID]))
			bounded := KL(top(p), top(q), math.NaN())
			if slack := 1e-3 * (1 + exact); forced > exact+slack || bounded > forced+slack {
				t.Fatalf("noise %v: want bounded %v <= forced %v <= exact %v", noise, bounded, forced, exact)
			}
			listed, whole = listed+forced, whole+exact
		}
		if listed < whole/2 {
			t.Errorf("noise %v: the lists give %v of a KL of %v", noise, listed, whole)
		}
	}
}

func TestTokensWithoutIDsMatchOnlyByWholeText(t *testing.T) {
	for _, c := range []struct {
		a, b Token
		same bool
	}{
		{Token{ID: 1, Text: "a"}, Token{ID: 2, Text: "a"}, false},
		{Token{ID: 1, Text: "\xe4"}, Token{ID: 1, Text: "\xe4"}, true},
		{Token{ID: 1, Text: "a"}, Token{ID: NoID, Text: "a"}, true},
		{Token{ID: NoID, Text: "\ufffd"}, Token{ID: NoID, Text: "\ufffd"}, false},
		{Token{ID: 1}, Token{ID: NoID}, false},
	} {
		if c.a.Is(c.b) != c.same {
			t.Errorf("%+v is %+v: want %v", c.a, c.b, c.same)
		}
	}
}

func sample(t testing.TB) (string, *Answer) {
	position := top(twoWays(0.6, 0.2))
	part := slices.Clone(position)
	part[0].Text = "\xe4\xbd"
	rest := slices.Clone(position)
	rest[0].Text = "\xa0"
	answer := &Answer{PromptID: "a", Prompt: "<user>Hi", PromptTokens: 3, Ended: true, Positions: []Position{position, part, rest, position}}
	other := *answer
	other.PromptID = "b"
	text, err := Encode(Header{Floor: Floor{SameTopToken: 1}}, []*Answer{answer, &other})
	if err != nil {
		t.Fatal(err)
	}
	return string(text), answer
}

func TestAFileReadsBack(t *testing.T) {
	text, answer := sample(t)
	for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n\r\n"), strings.TrimSpace(text)} {
		file, fault := Read(saved)
		if fault != nil {
			t.Fatal(fault)
		}
		if got := file.Answer("a"); !reflect.DeepEqual(got, answer) || file.Answer("c") != nil {
			t.Errorf("read %+v, want %+v", got, answer)
		}
	}
	if got := answer.Text(99); got != " w0你" {
		t.Errorf("the text is %q: want the character whole, and no end token", got)
	}
	if !strings.HasPrefix(text, `{"`+Mark) || len(text) > 8*1024 {
		t.Errorf("8 positions take %d bytes, and begin with %.30s", len(text), text)
	}
}

func TestAFileCutAnywhereIsRefused(t *testing.T) {
	text, _ := sample(t)
	for end := 0; end < len(text)-1; end += 7 {
		if _, fault := Read(text[:end]); fault == nil {
			t.Fatalf("the first %d of %d bytes were taken for a whole file", end, len(text))
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	text, _ := sample(t)
	lines := strings.SplitAfter(text, "\n")
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{`{"id": "a", "prompt": "Hi"}`, 1, "not a file that"},
		{strings.Replace(text, Mark+`":1`, Mark+`":2`, 1), 1, "format 2"},
		{strings.Replace(text, `"kl":`, `"other":`, 1), 1, "the floor is missing"},
		{lines[0] + lines[1], 2, "1 of its 2 answers"},
		{lines[0] + lines[1] + lines[1], 3, "answered twice"},
		{strings.Replace(text, "-0.51083", "null", 1), 2, "[id, text, logprob]"},
		{strings.Replace(text, "-0.51083", "0", 1), 2, "add up to 1.2"},
		{strings.Replace(text, "-0.51083", "-5", 1), 2, "not in order"},
	} {
		if _, fault := Read(c.text); fault == nil || fault.Line != c.line || !strings.Contains(fault.Message, c.says) {
			t.Errorf("got %+v, want %q on line %d", fault, c.says, c.line)
		}
	}
}

func TestSuggestedLimitsPassEightBitsAndFailFour(t *testing.T) {
	// SmolLM2-135M on 513 positions, against its f16 file.
	const q8Same, q8KL, q4Same, q4KL = 0.984, 0.0024, 0.793, 0.17
	for _, floor := range []Floor{{SameTopToken: 1, Tokens: 513}, {SameTopToken: 0.976, KL: 0.003, Tokens: 513}} {
		if same, kl := floor.SuggestedLimits(); same > q8Same-0.03 || same < q4Same || kl < 2*q8KL || kl > q4KL {
			t.Errorf("%+v suggests %v and %v", floor, same, kl)
		}
	}
}

func FuzzRead(f *testing.F) {
	text, _ := sample(f)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text string) {
		file, fault := Read(text)
		if fault != nil {
			return
		}
		for _, id := range file.IDs {
			answer := file.Answer(id)
			answer.Text(len(answer.Positions))
			for _, position := range answer.Positions {
				if kl := KL(position, answer.Positions[0], math.NaN()); !(kl >= 0) || math.IsInf(kl, 0) {
					t.Errorf("a checked position gives a KL of %v", kl)
				}
			}
		}
	})
}
