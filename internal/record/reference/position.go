package reference

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// NoID is the id of a token from a server that gives none.
const NoID = -1

// Token is one thing that a model may say next. In the file it is [id, text, logprob].
type Token struct {
	ID int32
	// Text may be part of a character. The file then has its bytes as a list of numbers.
	Text    string
	LogProb float64
}

// Whole reports whether the token's text is known and is whole characters. Ollama writes U+FFFD for a part of one.
func (t Token) Whole() bool { return t.Text != "" && !strings.ContainsRune(t.Text, utf8.RuneError) }

// Is reports whether two servers mean the same token.
func (t Token) Is(other Token) bool {
	if t.ID != NoID && other.ID != NoID {
		return t.ID == other.ID
	}
	return t.Text == other.Text && t.Whole()
}

// Rounded returns the token as the file keeps it. Five digits also tell apart probabilities that are close to 1.
func (t Token) Rounded() Token {
	t.LogProb, _ = strconv.ParseFloat(strconv.FormatFloat(t.LogProb, 'g', 5, 64), 64) // it reads what it wrote
	return t
}

// MarshalJSON writes the short form.
func (t Token) MarshalJSON() ([]byte, error) {
	var text any = t.Text
	if !utf8.ValidString(t.Text) {
		numbers := make([]int, len(t.Text))
		for i := range len(t.Text) {
			numbers[i] = int(t.Text[i])
		}
		text = numbers
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode([]any{t.ID, text, t.LogProb})
	return out.Bytes(), err
}

// UnmarshalJSON reads the short form.
func (t *Token) UnmarshalJSON(data []byte) error {
	var text json.RawMessage
	id, logProb := new(int32), new(float64)
	fields := []any{&id, &text, &logProb}
	if json.Unmarshal(data, &fields) != nil || len(fields) != 3 || id == nil || logProb == nil || *id < NoID {
		return errors.New("a token is not written as [id, text, logprob]")
	}
	t.ID, t.LogProb = *id, *logProb
	if !bytes.HasPrefix(text, []byte("[")) {
		return json.Unmarshal(text, &t.Text)
	}
	var part []byte
	err := json.Unmarshal(text, &part)
	t.Text = string(part)
	return err
}

// Position holds the likeliest tokens at one place in an answer, the likeliest first.
type Position []Token

// Check says why the figures cannot be a model's probabilities.
func (p Position) Check() error {
	const rounding = 0.01
	if len(p) != TopTokens {
		return fmt.Errorf("there are %d probabilities in place of %d", len(p), TopTokens)
	}
	sum := 0.0
	for i, token := range p {
		if i > 0 && token.LogProb > p[i-1].LogProb {
			return errors.New("the probabilities are not in order")
		}
		sum += math.Exp(token.LogProb)
	}
	if !(sum > 0 && sum < 1+rounding) {
		return fmt.Errorf("the probabilities add up to %.3g", sum)
	}
	return nil
}

// Find returns the position's figure for a token, if the token is among its likeliest.
func (p Position) Find(token Token) (logProb float64, found bool) {
	if i := slices.IndexFunc(p, token.Is); i >= 0 {
		return p[i].LogProb, true
	}
	return 0, false
}

// KL is the divergence of a server's position from the reference's, in nats. It sums over the tokens that both lists
// hold, with one bucket for the rest, so the divergence over the whole vocabulary can only be larger.
//
// The reference's own token always counts. Without that, a server so damaged that the lists share no token would score 0.
// forced is the server's figure for that token, or NaN if the server cannot give one from outside its list.
func KL(reference, server Position, forced float64) float64 {
	// A smaller rest is lost in the rounding of the listed figures.
	const leastRest = 1e-5
	sum, referenceRest, serverRest := 0.0, 1.0, 1.0
	add := func(referenceLog, serverLog float64) {
		p := math.Exp(referenceLog)
		sum += p * (referenceLog - serverLog)
		referenceRest, serverRest = max(referenceRest-p, leastRest), max(serverRest-math.Exp(serverLog), leastRest)
	}
	for _, token := range reference {
		if serverLog, shared := server.Find(token); shared {
			add(token.LogProb, serverLog)
		}
	}
	own := reference[0]
	if _, shared := server.Find(own); !shared {
		if math.IsNaN(forced) {
			// Take the value that is kindest to the server: the token's fair part of the rest, but no more than the last listed.
			forced = min(own.LogProb+math.Log(serverRest/referenceRest), server[len(server)-1].LogProb)
		}
		add(own.LogProb, forced)
	}
	return max(0, sum+referenceRest*math.Log(referenceRest/serverRest))
}

// SuggestedLimits returns limits that a healthy device meets with an 8-bit or 16-bit copy of the model.
func (f Floor) SuggestedLimits() (minSameTopToken, maxKL float64) {
	// Other hardware and 8-bit weights change the top token at up to one position in twenty, at a KL of under 0.01.
	const harmlessShare, harmlessKL = 0.05, 0.02
	chance := 2 * math.Sqrt(harmlessShare*(1-harmlessShare)/float64(max(f.Tokens, 1)))
	return max(0, math.Floor(100*(f.SameTopToken-harmlessShare-chance))/100), math.Round(100*(harmlessKL+3*f.KL)) / 100
}
