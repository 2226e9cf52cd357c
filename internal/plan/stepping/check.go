package stepping

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/format/gguf"
	"edgesoak/internal/record/reference"
)

// The checks here find a server that cannot be compared with a reference. Its figures would be believable and wrong.

const (
	otherTokenizer = "the server has another tokenizer than the reference"
	sameModel      = "make the reference from a copy of the model under test, such as its f16 file"
)

// CheckSpeculation refuses a server that drafts tokens.
func CheckSpeculation(ctx context.Context, server *inference.Server, running bool) error {
	if cause := server.Speculation(ctx, running); cause != "" {
		return fmt.Errorf("the server uses speculative decoding (%s). Drafted tokens have no probabilities, so stepping would not "+
			"measure what it answers; turn that off, or use a chat group and 'edgesoak score'", cause)
	}
	return nil
}

// Tokenizer reads what it can from a server's model file and flags.
func Tokenizer(server *inference.Server, spec inference.Spec) (found reference.Tokenizer) {
	files := server.Files()
	if len(files) == 0 {
		return found
	}
	vocabulary, template, _ := gguf.Tokenizer(files[0]) // a running server is checked by what it does
	if found.Vocabulary = vocabulary; spec.Kind != "llamacpp" || spec.URL != "" {
		return found // its template may come from elsewhere
	}
	for i, arg := range spec.Args {
		if strings.HasPrefix(arg, "--chat-template") && i+1 < len(spec.Args) {
			template += arg + spec.Args[i+1]
		}
	}
	found.Template = Checksum(template)
	return found
}

// CheckSetUp finds what shows in a server's settings and files, and so needs no running server.
func CheckSetUp(ctx context.Context, server *inference.Server, header reference.Header, running bool) error {
	ours, theirs := Tokenizer(server, inference.Spec{}).Vocabulary, header.Tokenizer.Vocabulary
	if ours != "" && theirs != "" && ours != theirs {
		return fmt.Errorf("%s: its model file holds other tokens than %s; %s", otherTokenizer, header.Engine.Model, sameModel)
	}
	return CheckSpeculation(ctx, server, running)
}

// dates finds the day, which some templates put in every prompt.
var dates = regexp.MustCompile(`\d{4}-\d\d-\d\d|\d\d? [A-Z][a-z]{2,8},? \d{4}|[A-Z][a-z]{2,8} \d\d?, \d{4}`)

// CheckPrompt makes sure that a server turns a chat into the text and the tokens that the reference read. It runs no model.
func CheckPrompt(ctx context.Context, server Server, call inference.Call, answer *reference.Answer) error {
	prompt, err := server.Render(ctx, call)
	if err != nil {
		return err
	}
	if ours, theirs := dates.ReplaceAllString(prompt, "DATE"), dates.ReplaceAllString(answer.Prompt, "DATE"); ours != theirs {
		ours, theirs = whereTheyDiffer(ours, theirs)
		return fmt.Errorf("the server has another chat template than the reference: for the prompt %q it writes %q where the reference has %q; "+
			"give both the same template, or make the reference with this kind of server", answer.PromptID, ours, theirs)
	}
	w, err := startWalk(ctx, server, answer.Prompt)
	if err != nil || !w.hasIDs() {
		return err
	}
	if w.tokens != answer.PromptTokens || answer.Tokenized != "" && Checksum(w.prefix.IDs) != answer.Tokenized {
		return fmt.Errorf("%s: it splits the prompt %q into other tokens; %s", otherTokenizer, answer.PromptID, sameModel)
	}
	return nil
}

// whereTheyDiffer returns the part of each text around the first difference.
func whereTheyDiffer(a, b string) (string, string) {
	const before, after = 15, 45
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	around := func(text string) string {
		return strings.ToValidUTF8(text[max(same-before, 0):min(same+after, len(text))], "")
	}
	return around(a), around(b)
}

// CheckFirstStep makes sure that a server gives probabilities. For a server without ids, it is also the only sight of its tokenizer.
// Probabilities that are not numbers are no fault of the set-up: the run goes on, and rejects the device for them.
func CheckFirstStep(ctx context.Context, server Server, answer *reference.Answer) error {
	w := &walk{server: server, prefix: inference.Prefix{Text: answer.Prompt, Fresh: true, Top: reference.TopTokens}}
	s, err := w.predict(ctx, nil)
	switch {
	case errors.Is(err, inference.ErrNotNumbers):
		return nil
	case errors.Is(err, inference.ErrNoProbabilities):
		return fmt.Errorf("%w; use a newer server, or a chat group and 'edgesoak score'", err)
	case err == nil && s.PrefixTokens != answer.PromptTokens:
		return fmt.Errorf("%s: it reads the prompt %q as %d tokens, and the reference read %d; %s",
			otherTokenizer, answer.PromptID, s.PrefixTokens, answer.PromptTokens, sameModel)
	}
	return err
}
