package plan

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/reference"
)

const makeReference = "edgesoak reference PLAN --model TRUSTED.gguf"

// readReference reads the file that the key names, unless that file is about to be made.
func (l *loader) readReference(t *table, path string) {
	l.plan.ReferencePath = t.absolute("reference", path)
	if l.makingReference {
		return
	}
	if _, err := os.Stat(l.plan.ReferencePath); errors.Is(err, fs.ErrNotExist) {
		t.fault("reference", "reference: %s does not exist yet; make it with: %s", path, makeReference)
		return
	}
	file := l.readWorkloadFile(t, "reference", path, reference.MaxFileBytes)
	if file == nil {
		return
	}
	answers, fault := reference.Read(file.Text)
	if fault != nil {
		l.fault(place{file: file.Path, line: fault.Line}, "%s; make it again with: %s", fault.Message, makeReference)
		return
	}
	l.plan.Inputs.Reference, l.plan.Files["reference.jsonl"] = answers, file.Raw
	l.plan.Test.Reference = &manifest.Reference{
		File: identify(file), Model: answers.Engine.Model, Quantization: answers.Engine.Quantization, Floor: answers.Floor,
	}
}

// settleFidelity settles a group that steps through the reference's answers.
func (l *loader) settleFidelity(d *declared, engine *Engine) {
	const scoreInstead = "run a chat group, and then: edgesoak score RUN --model TRUSTED.gguf"
	t := d.t
	switch {
	case d.Via == manifest.ViaProduct:
		t.fault("request", `a product gives no probabilities; send fidelity checks with via = "server"`)
	case engine.Kind != KindLlamaCpp && engine.Kind != KindOllama && !l.makingReference:
		t.fault("request", "%s is of kind %q, which gives no probabilities; if it is llama-server or Ollama, set its kind; otherwise %s",
			engine.title(), engine.Kind, scoreInstead)
	}
	if !l.workload.named["reference"] {
		t.fault("request", `a fidelity group needs a reference; add reference = "reference.jsonl" under [workload], and make it with: %s`,
			makeReference)
	}
	t.refuse("does not apply to fidelity checks, which are not timed as a user's requests are", "slo", "rate", "arrival", "cancel")
	d.FixedLength, d.SLO = false, manifest.SLO{}
	d.defaultRequests = l.plan.Inputs.Select(d.Group).Len()
}

// checkReference refuses prompts that have changed since the reference was made.
func (l *loader) checkReference() {
	in := &l.plan.Inputs
	if in.Reference == nil || len(l.faults) > 0 {
		return
	}
	for _, group := range l.plan.FidelityGroups() {
		if fault := in.CheckReference(group); fault != nil {
			l.fault(place{file: in.Prompts.Path, line: fault.Line}, "%s; make %s again with: %s",
				fault.Message, filepath.Base(l.plan.ReferencePath), makeReference)
			return
		}
	}
}

// FidelityGroups returns the fidelity groups, without the copies that run in a repeat or a sweep and send the same.
func (p *Plan) FidelityGroups() (groups []manifest.Group) {
	var seen []string
	for _, group := range p.Test.Groups {
		name := group.Name
		if group.Source != "" {
			name = group.Source
		} else if group.Role == manifest.RoleStep {
			name = group.Parent
		}
		if group.Kind == manifest.KindFidelity && !slices.Contains(seen, name) {
			groups, seen = append(groups, group), append(seen, name)
		}
	}
	return groups
}

// ReferenceQuestions returns what the reference is to answer: the prompts of the fidelity groups, each
// as far as any group follows it. For a plan that has no such group yet, that is every chat in the prompt file.
func (p *Plan) ReferenceQuestions() (questions []workload.Question) {
	groups := p.FidelityGroups()
	if len(groups) == 0 && p.Inputs.Prompts != nil {
		groups = []manifest.Group{p.everyChat}
	}
	index := map[string]int{}
	for _, group := range groups {
		for question := range p.Inputs.Questions(group) {
			if i, seen := index[question.PromptID]; seen {
				questions[i].Call.MaxTokens = max(questions[i].Call.MaxTokens, question.Call.MaxTokens)
			} else {
				index[question.PromptID], questions = len(questions), append(questions, question)
			}
		}
	}
	return questions
}
