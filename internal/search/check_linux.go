package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"edgesoak/board"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/search/standings"
	"edgesoak/internal/sys/child"
)

// BoardError is a candidate's setting that the board cannot take.
type BoardError struct{ error }

func (e BoardError) Unwrap() error { return e.error }

// Check finds what would cost a search its night, while someone is there to read
// it. It sends no load and changes nothing on the board. Candidates in a power
// mode that needs a reboot are taken out.
func (s *Search) Check(sysroot string, say func(string)) error {
	var faults []error
	var models []string
	boards, seen := map[string]error{}, map[string]bool{}
	first := func(text string) bool {
		defer func() { seen[text] = true }()
		return !seen[text]
	}
	for id := range s.Grid.Size() {
		p, err := s.Grid.Candidate(id)
		if err != nil {
			return err
		}
		key, _ := json.Marshal(p.Board) // it is plain data
		err, checked := boards[string(key)]
		if !checked {
			err = knobs.Check(sysroot, p.Board)
			boards[string(key)] = err
		}
		switch _, needsReboot := errors.AsType[*knobs.RebootError](err); {
		case needsReboot && s.File.Search.WhySkipped(id) == "":
			if s.File.Search.Skip(id, err.Error()); first(err.Error()) {
				say("left untested: " + err.Error())
			}
		case err != nil && !needsReboot && first(err.Error()):
			faults = append(faults, BoardError{err})
		}
		for _, path := range modelFiles(p) {
			if first(path) {
				models = append(models, path)
			}
		}
	}
	if s.lacksMeter(sysroot) {
		say("warning: the objective " + s.Grid.Metric + " needs a power meter, and this board has none of its own; " +
			"add one to the plan as [[power]]")
	}
	return errors.Join(append(faults, s.checkModels(models, say), s.checkPrograms())...)
}

// ReadHelp asks the server for the names of its flags, if any is varied. Its error is a fault in the plan.
// A server that cannot be asked leaves the commonest names known, and [Search.Check] finds one that is missing.
func ReadHelp(ctx context.Context, grid *plan.Search) error {
	engine := grid.FlagEngine()
	user, err := child.LookupUser(grid.Plan.User)
	if engine == nil || engine.Kind != plan.KindLlamaCpp || engine.URL != "" || engine.WholeCommand || err != nil {
		return nil
	}
	// A GPU build may take seconds to find its devices even for this.
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	command := child.Spec{Command: append(slices.Clone(engine.Command), "--help"), Dir: grid.Plan.Dir, Env: engine.Env, User: user}
	said, _ := child.Run(ctx, command, 1<<20) // whatever it printed will do
	return grid.ReadHelp(string(said.Stdout) + string(said.Stderr))
}

// lacksMeter tells a dry run what the first run would find, without opening any meter.
func (s *Search) lacksMeter(sysroot string) bool {
	metric, err := metrics.Parse(s.Grid.Metric)
	return err == nil && metric.Needs(metrics.SensorMeter) && metric.Name() == "" &&
		len(s.Plan.Meters) == 0 && board.TotalRails(board.Detect(sysroot).Rails()) == nil
}

// checkPrograms finds a missing key or program, which would fail every candidate alike.
func (s *Search) checkPrograms() error {
	user, err := child.LookupUser(s.Plan.User)
	if err != nil {
		return err
	}
	varied := slices.ContainsFunc(s.Grid.Vary, func(v seriesfile.Setting) bool {
		return v.Bare().Key == "binary" || v.Bare().Key == "env.PATH"
	})
	for _, engine := range s.Plan.Engines {
		if _, err := s.Plan.EngineSpec(engine); err != nil {
			return err
		}
		if engine.URL == "" && !varied {
			if _, err := (child.Spec{Command: engine.Command, Dir: s.Plan.Dir, Env: engine.Env, User: user}).LookPath(); err != nil {
				return err
			}
		}
	}
	return nil
}

// DryRun lists a search's candidates in the order of the first round, and the time that it may take.
func (s *Search) DryRun(w io.Writer) error {
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(usertext.SafeLine(fmt.Sprintf(format, args...)) + "\n")
	}
	duration := func(seconds float64) string { return human.Duration(1000 * seconds) }
	order, clock := s.order(), s.usualTime()
	setUps := len(order)
	if s.Grid.Own == s.Grid.Size() {
		setUps++
	}
	first, shorts, wholes := clock.Project(setUps)
	line("%s, for %s:", human.Count(s.Grid.Size(), "candidate"), standings.Goal(s.File.Search))
	for place, id := range order {
		var notes string
		if id == s.Grid.Own {
			notes += "  (the plan's own set-up)"
		}
		if place >= first {
			notes += "  (may not fit the budget)"
		}
		line("%5d  %s%s", place+1, s.Grid.Label(id), notes)
	}
	for _, skip := range s.File.Search.Skipped {
		reason := skip.Reason
		for _, id := range skip.Candidates {
			line("    -  %s  (untested: %s)", s.Grid.Label(id), reason)
			reason = "as above"
		}
	}
	line("")
	line("Projected time: about %s, if the first to be confirmed passes.", duration(float64(shorts)*clock.Short+float64(wholes)*clock.Whole))
	if shorts > 0 {
		line("  %s of about %s each, with loading and a pause", human.Count(shorts, "short run"), duration(clock.Short))
	}
	line("  %s of the whole plan, of about %s each, with loading and cooling down", human.Count(wholes, "run"), duration(clock.Whole))
	if shorts > 0 {
		line("Candidates that are close to each other take more short runs.")
	} else {
		line("Short runs would save no time here, so each set-up gets the whole plan.")
	}
	if clock.Budget > 0 {
		line("It ends at its budget of %s at the latest.", duration(clock.Budget))
	}
	if wholes == 0 && len(order) > 0 {
		line("The budget is too short for the whole plan, so there can be no confirmed winner.")
	}
	line("These times assume %d tokens/s, %d s to the first token and %d s to load a model. 'edgesoak run PLAN --trial' measures yours.",
		usualTokensPerS, usualPromptS, usualLoadS)
	_, err := io.WriteString(w, text.String())
	return err
}
