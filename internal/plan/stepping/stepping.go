// Package stepping leads a server through an answer one token at a time, and reads its probabilities at each.
// That is how a reference is recorded, how a server is compared with it, and how a trusted model scores a text.
//
// Two runs of one model soon part ways if each writes its own answer. Here both always see the same text so far.
package stepping

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"edgesoak/inference"
	"edgesoak/internal/record/reference"
	"edgesoak/trace"
)

// Server is the part of an [inference.Server] that stepping needs.
type Server interface {
	Render(ctx context.Context, call inference.Call) (string, error)
	Split(ctx context.Context, text string, start bool) ([]inference.Token, error)
	Predict(ctx context.Context, prefix inference.Prefix) (inference.Prediction, error)
}

// Checksum stands for a value that is too long to keep.
func Checksum(value any) string {
	sum := sha256.Sum256(fmt.Append(nil, value))
	return fmt.Sprintf("%x", sum[:8])
}

// walk is one pass through an answer.
type walk struct {
	server Server
	prefix inference.Prefix
	// tokens is how long the prefix should be by the server's count.
	tokens int
}

// startWalk begins after a prompt. It sends ids if the server has them, and otherwise a growing text.
func startWalk(ctx context.Context, server Server, prompt string) (*walk, error) {
	w := &walk{server: server, prefix: inference.Prefix{Text: prompt, Fresh: true, Top: reference.TopTokens}}
	tokens, err := server.Split(ctx, prompt, true)
	if errors.Is(err, errors.ErrUnsupported) {
		return w, nil
	}
	for _, token := range tokens {
		w.prefix.IDs = append(w.prefix.IDs, token.ID)
	}
	w.tokens = len(tokens)
	return w, err
}

func (w *walk) hasIDs() bool { return w.prefix.IDs != nil }

// step is what a server expects at one position.
type step struct {
	inference.Prediction
	position reference.Position
}

// predict asks about the next position, and for the probability of one token unless that is nil.
func (w *walk) predict(ctx context.Context, force *reference.Token) (step, error) {
	w.prefix.Force = (*inference.Token)(force)
	prediction, err := w.server.Predict(ctx, w.prefix)
	if err != nil {
		return step{}, err
	}
	w.prefix.Fresh = false
	s := step{Prediction: prediction}
	for _, token := range prediction.Top {
		s.position = append(s.position, reference.Token(token).Rounded())
	}
	if err := s.position.Check(); err != nil {
		return step{}, inference.Faultf(trace.ErrorInvalidBody, "the server's probabilities cannot be used: %v", err)
	}
	return s, nil
}

func (w *walk) advance(token reference.Token) {
	w.prefix.Text += token.Text
	w.tokens++
	if w.hasIDs() {
		w.prefix.IDs = append(w.prefix.IDs, token.ID)
	}
}

// Record has a trusted server answer a chat, always with its likeliest token.
func Record(ctx context.Context, server Server, call inference.Call) (*reference.Answer, error) {
	prompt, err := server.Render(ctx, call)
	if err != nil {
		return nil, err
	}
	w, err := startWalk(ctx, server, prompt)
	if err != nil {
		return nil, err
	}
	answer := &reference.Answer{Asked: Asked(call), Prompt: prompt}
	if w.hasIDs() {
		answer.Tokenized = Checksum(w.prefix.IDs)
	}
	for len(answer.Positions) < call.MaxTokens && !answer.Ended {
		s, err := w.predict(ctx, nil)
		if err != nil {
			return nil, err
		}
		if len(answer.Positions) == 0 {
			answer.PromptTokens, w.tokens = s.PrefixTokens, s.PrefixTokens
		}
		// Without ids the answer can go on only while its text says which tokens it is made of.
		if s.PrefixTokens != w.tokens || !w.hasIDs() && !s.position[0].Whole() {
			break
		}
		answer.Positions, answer.Ended = append(answer.Positions, s.position), s.Ends
		w.advance(s.position[0])
	}
	if len(answer.Positions) == 0 || answer.PromptTokens == 0 {
		return nil, errors.New("the server does not say which token its answer begins with; make the reference with llama-server")
	}
	return answer, nil
}

// Asked returns the checksum by which a changed prompt is found.
func Asked(call inference.Call) string { return Checksum(string(call.Messages)) }

// Tally adds up how far a server is from the reference.
type Tally struct {
	Positions, SameTop int
	KLSum              float64
	// Worst is the position with the largest divergence among those where the top tokens differ, or nil.
	Worst *Difference
}

// Difference is a place where a server would have said something else.
type Difference struct {
	// Position counts the tokens before it.
	Position          int
	Reference, Server string
	kl                float64
}

// Options change how a server is led through an answer.
type Options struct {
	// Positions bounds how much of the answer is used.
	Positions int
	// HalfCached has the first half of the prompt come from the server's cache, which changes how it is batched.
	HalfCached bool
}

// Compare leads a server through a reference's answer. With an error, the tally holds the positions before it.
func Compare(ctx context.Context, server Server, answer *reference.Answer, options Options) (tally Tally, err error) {
	w, err := startWalk(ctx, server, answer.Prompt)
	if err != nil {
		return tally, err
	}
	if w.tokens = answer.PromptTokens; answer.Tokenized == "" {
		w.prefix.IDs = nil // the reference has no ids to add to them
	}
	if options.HalfCached {
		if err := w.cacheHalf(ctx); err != nil {
			return tally, err
		}
	}
	for i, wanted := range answer.Positions[:min(options.Positions, len(answer.Positions))] {
		if w.hasIDs() || utf8.ValidString(w.prefix.Text) && wanted[0].Whole() {
			s, err := w.predict(ctx, &wanted[0])
			switch {
			case err != nil:
				return tally, err
			case s.PrefixTokens == w.tokens:
				tally.add(i, wanted, s)
			case i == 0 || w.hasIDs():
				return tally, inference.Faultf(trace.ErrorInvalidBody, "the server read %d tokens where the reference read %d",
					s.PrefixTokens, w.tokens)
			}
			// Otherwise the server split the growing text in another way than the reference wrote it, and so saw other tokens.
		}
		w.advance(wanted[0])
	}
	return tally, nil
}

func (w *walk) cacheHalf(ctx context.Context) error {
	half, text := w.prefix, []rune(w.prefix.Text)
	half.IDs, half.Text = half.IDs[:len(half.IDs)/2], string(text[:len(text)/2+1])
	_, err := w.server.Predict(ctx, half)
	w.prefix.Fresh = false
	return err
}

func (t *Tally) add(position int, wanted reference.Position, s step) {
	kl := reference.KL(wanted, s.position, s.Forced)
	t.Positions++
	t.KLSum += kl
	if wanted[0].Is(s.position[0]) {
		t.SameTop++
	} else if t.Worst == nil || kl > t.Worst.kl {
		t.Worst = &Difference{position, wanted[0].Text, s.position[0].Text, kl}
	}
}

// Surprise has a trusted llama-server read what another server wrote in answer to a chat. For each token it adds up
// the log-probability of its own first choice less that of the token written.
func Surprise(ctx context.Context, server Server, call inference.Call, written string) (tokens int, sum float64, err error) {
	prompt, err := server.Render(ctx, call)
	if err != nil {
		return 0, 0, err
	}
	w, err := startWalk(ctx, server, prompt)
	if err != nil {
		return 0, 0, err
	}
	pieces, err := answerTokens(ctx, server, w, written)
	if err != nil {
		return 0, 0, err
	}
	for _, piece := range pieces {
		token := reference.Token(piece)
		s, err := w.predict(ctx, &token)
		if err != nil {
			return 0, 0, err
		}
		logProb, listed := s.position.Find(token)
		if !listed {
			logProb = s.Forced
		}
		if math.IsNaN(logProb) { // part of a character cannot be forced, and is at most as likely as the last listed
			logProb = s.position[len(s.position)-1].LogProb
		}
		sum += max(0, s.position[0].LogProb-logProb)
		w.advance(token)
	}
	return len(pieces), sum, nil
}

// answerTokens splits an answer as it stands after its prompt. Split alone, it would get a space in front from some tokenizers.
func answerTokens(ctx context.Context, server Server, w *walk, written string) ([]inference.Token, error) {
	whole, err := server.Split(ctx, w.prefix.Text+written, true)
	if err != nil {
		return nil, err
	}
	for i, id := range w.prefix.IDs {
		if i == len(whole) || whole[i].ID != id { // the answer's start has joined the prompt's end
			return server.Split(ctx, written, false)
		}
	}
	return whole[len(w.prefix.IDs):], nil
}
