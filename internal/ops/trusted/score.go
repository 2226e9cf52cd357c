package trusted

import (
	"context"
	"fmt"
	"io"

	"edgesoak/inference"
	"edgesoak/internal/format/human"
	"edgesoak/internal/plan/stepping"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/derived"
	"edgesoak/trace"
)

// ScoreOptions say how a run's answers are scored.
type ScoreOptions struct {
	Run, Model string
	// Binary is llama-server, if that is not on the PATH, and Args are added to its own.
	Binary string
	Args   []string
	// Prompts is the run's prompt file where it stands beside its images. Otherwise the run's own copy is read.
	Prompts string
	// Answers is the most that are scored of each group.
	Answers int
	// IgnoreCounts goes on although the two servers count a prompt's tokens differently.
	IgnoreCounts bool
}

// written is one answer of the run, and what was asked.
type written struct {
	row      trace.Request
	question workload.Question
}

// Score has the trusted model read a run's answers, and returns the path of the scores in the run's derived/ folder.
func Score(ctx context.Context, o ScoreOptions, out io.Writer) (string, error) {
	model, err := modelFile(o.Model)
	if err != nil {
		return "", err
	}
	tell := &progress{out: out}
	runID, answers, err := readAnswers(o, tell)
	if err == nil {
		err = derived.MakeFolder(o.Run)
	}
	if err != nil {
		return "", InputError{err}
	}
	questions, longest, cut := make([]workload.Question, len(answers)), 0, 0
	for i, answer := range answers {
		if questions[i], longest = answer.question, max(longest, len(answer.row.Answer)); answer.row.AnswerCut {
			cut++
		}
	}
	if cut > 0 {
		tell.say("Only the first 2 KiB of %s can be read, because the record keeps no more.", human.Count(cut, "long answer"))
	}
	spec := plainServer(model, questions, longest)
	if spec.Args = append(spec.Args, o.Args...); o.Binary != "" {
		spec.Command = []string{o.Binary}
	}

	scores := derived.Scores{RunID: runID}
	err = withServer(ctx, spec, func(server *inference.Server, identity trace.Engine) (err error) {
		if !o.IgnoreCounts {
			if err := checkCounts(ctx, server, answers); err != nil {
				return err
			}
		}
		tell.say("%s reads %s.", identity.Model, human.Count(len(answers), "answer"))
		scores.Engine = identity
		scores.Answers, err = scoreAll(ctx, server, answers, tell)
		return err
	})
	if err != nil {
		return "", err
	}
	return derived.WriteScores(o.Run, scores)
}

// checkCounts finds another tokenizer or chat template by the only sign that every server gives: a prompt's length.
func checkCounts(ctx context.Context, server *inference.Server, answers []written) error {
	const startTokens = 2 // which some servers do not count
	for _, answer := range answers {
		if answer.row.InputTokens == nil || *answer.row.InputTokens == 0 {
			continue
		}
		prompt, err := server.Render(ctx, answer.question.Call)
		if err != nil {
			return err
		}
		tokens, err := server.Split(ctx, prompt, true)
		if err != nil {
			return err
		}
		if theirs := *answer.row.InputTokens; max(theirs-len(tokens), len(tokens)-theirs) > startTokens {
			return fmt.Errorf("the run's server has another tokenizer or chat template than the trusted model: it read the prompt %q as %d tokens, "+
				"and the trusted model reads %d. Pass its template on, as in -- --chat-template-file FILE. "+
				"If that server only estimates its counts, add --ignore-counts", answer.row.PromptID, theirs, len(tokens))
		}
	}
	return nil
}

func scoreAll(ctx context.Context, server *inference.Server, answers []written, tell *progress) (map[string]derived.Score, error) {
	scores, known := map[string]derived.Score{}, map[string]derived.Score{}
	for i, answer := range answers {
		call := answer.question.Call
		key := stepping.Checksum([]any{answer.row.Group, answer.row.PromptID, call.Nonce, answer.row.Answer})
		score, seen := known[key]
		if !seen {
			var err error
			limited, cancel := context.WithTimeout(ctx, answerPatience)
			score.Tokens, score.SurpriseSum, err = stepping.Surprise(limited, server, call, answer.row.Answer)
			cancel()
			if err != nil {
				return nil, fmt.Errorf("the trusted model could not read the answer to the prompt %q: %w", answer.row.PromptID, err)
			}
			known[key] = score
		}
		if score.Tokens > 0 {
			scores[answer.row.ID] = score
		}
		tell.count(i+1, len(answers))
	}
	return scores, nil
}
