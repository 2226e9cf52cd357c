package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
)

// GroupTraits is what a plan says about a group, as far as it decides which
// figures the group will have.
type GroupTraits struct {
	// Kind is a kind of request, "tool", "repeat", or "idle" for a stretch with no requests.
	Kind         string
	Product      bool // through the product's path
	Cold         bool
	OpenLoop     bool
	Steady       bool // it has a steady rule, or runs inside a group that has one
	Timed        bool // the same for a duration
	Inside       bool // it is a part of a repeat, or a companion
	Deadline     bool // its SLO has one
	AnswerChecks bool
	Unscorable   bool // it is a chat group whose answers no trusted model could score
	Range        bool // its load is searched for
	Cancels      bool // some of its users give up
	LoneClient   bool // no other request is ever open on its server
	Shared       bool // another group loads the board at the same time
	Turns        int  // of its longest conversation
	// The names that exist. Where a list is nil, any name passes.
	Classes, Meters, Probes, Tasks []string
	// NotGiven lists the keys of [environment] that figures need, and that the plan has no number for.
	NotGiven []string
	// PartKinds are the kinds of request that a repeat's parts send.
	PartKinds []string

	// kind is the row of Kind. Conditions read it here, since the rows themselves hold conditions.
	kind *Kind
}

const kindRepeat = string(manifest.RoleRepeat)

// TraitsOf describes a group of a test. The caller adds the names of meters
// and probes, and of the classes when the group does not limit them.
func TraitsOf(t *manifest.Test, group *manifest.Group) GroupTraits {
	g := GroupTraits{
		Kind:         group.Kind,
		Product:      group.Via == manifest.ViaProduct,
		Cold:         group.Cold,
		OpenLoop:     group.Rate > 0,
		Steady:       t.Outermost(group).Steady != nil,
		Timed:        t.Outermost(group).DurationMS > 0,
		Inside:       t.Host(group) != nil,
		Deadline:     group.SLO.DeadlineMS != nil,
		AnswerChecks: group.MayCheckAnswers(),
		Unscorable:   group.Kind == manifest.KindChat && !group.CanBeScored(),
		Range:        group.Range != nil,
		Cancels:      group.Cancel != nil,
		LoneClient:   group.Concurrency == 1 && group.Range == nil && !t.SharesEngine(group),
		Turns:        group.Turns,
		Shared:       len(t.SharedWith(group)) > 0,
	}
	if len(group.Mix) > 0 {
		g.Classes = slices.Sorted(maps.Keys(group.Mix))
	} else if len(group.Classes) > 0 {
		g.Classes = group.Classes
	}
	if group.Role == manifest.RoleRepeat {
		g.Kind = kindRepeat
		for _, part := range t.Inside(group.Name, manifest.RolePart) {
			g.Deadline = g.Deadline || part.SLO.DeadlineMS != nil
			g.AnswerChecks = g.AnswerChecks || part.MayCheckAnswers()
			g.Cancels = g.Cancels || part.Cancel != nil
			g.PartKinds = append(g.PartKinds, part.Kind)
		}
	}
	return g
}

func (g GroupTraits) keys(mapName string) []string {
	keys := fixedKeys(mapName)
	switch mapName {
	case "classes":
		keys = g.Classes
	case "by_turn":
		for turn := range max(min(g.Turns, 10), 1) { // enough for a hint
			keys = append(keys, strconv.Itoa(turn+1))
		}
	case "spans":
		keys = KindOf(g.Kind).Spans
	case "meters":
		keys = g.Meters
	case "background":
		keys = g.Tasks
	case "probes":
		keys = g.Probes
	}
	if keys == nil {
		return []string{anyName}
	}
	return keys
}

// A Condition says why a group can never have a figure, and is empty if it can.
type Condition func(Metric, GroupTraits) string

func when(conditions ...Condition) []Condition { return conditions }

// Applies returns nil if such a group can have the figure, and otherwise says why it never will.
func (m Metric) Applies(g GroupTraits) error {
	g.kind = KindOf(g.Kind)
	conditions := when(steadyRule, classExists, turnExists)
	if m.inRequests {
		conditions = append(conditions, sendsRequests)
	}
	if m.Row.Sample != nil {
		conditions = append(conditions, notRepeat)
	}
	for _, condition := range slices.Concat(conditions, when(kindHasIt), m.Row.Applies) {
		if why := condition(m, g); why != "" {
			return fmt.Errorf("%s does not apply: %s", m, why)
		}
	}
	return nil
}

func unless(holds bool, why string) string {
	if holds {
		return ""
	}
	return why
}

func exists(what, name string, names []string) string {
	switch {
	case name == "" || names == nil || slices.Contains(names, name):
		return ""
	case len(names) == 0:
		return fmt.Sprintf("there is no %s %q", what, name)
	}
	return fmt.Sprintf("there is no %s %q, only %s", what, name, strings.Join(names, ", "))
}

// noun names one request of the group, with its article.
func (g GroupTraits) noun() string {
	noun := g.kind.Noun
	if strings.IndexAny(noun, "aeiou") == 0 {
		return "an " + noun
	}
	return "a " + noun
}

func steadyRule(m Metric, g GroupTraits) string {
	return unless(g.Steady || !m.Steady(), "the group has no steady rule")
}

func classExists(m Metric, g GroupTraits) string {
	return cmp.Or(unless(m.class == "" || g.kind.Requests, "the group has no prompt classes of its own"), exists("class", m.class, g.Classes))
}

func turnExists(m Metric, g GroupTraits) string {
	return cmp.Or(unless(m.turn == 0 || g.Turns > 0, "the group plays no conversations of its own"),
		unless(m.turn <= g.Turns, fmt.Sprintf("its longest conversation has %d turns", g.Turns)))
}

func converses(_ Metric, g GroupTraits) string {
	return unless(g.Turns > 0 || g.Kind == kindRepeat, "the group plays no conversations")
}

// kindHasIt holds for a figure that is no kind's own.
func kindHasIt(m Metric, g GroupTraits) string {
	var owners []string
	for _, kind := range Kinds {
		if !kind.Has(m.Row) {
			continue
		}
		if kind == g.kind || g.Kind == kindRepeat && (g.PartKinds == nil || slices.Contains(g.PartKinds, kind.Name)) {
			return ""
		}
		owners = append(owners, kind.Noun+"s")
	}
	return unless(owners == nil, "only "+strings.Join(owners, " and ")+" have "+m.Row.Label)
}

func hasSpan(m Metric, g GroupTraits) string {
	if g.Product || g.kind.Spans == nil {
		return viaProduct(m, g)
	}
	return exists("span", m.name, g.kind.Spans)
}

func meterExists(m Metric, g GroupTraits) string { return exists("meter", m.name, g.Meters) }
func probeExists(m Metric, g GroupTraits) string { return exists("probe", m.name, g.Probes) }

func noClass(m Metric, _ GroupTraits) string {
	return unless(m.class == "" && m.turn == 0, "a dropped arrival has no class or turn")
}

func sendsRequests(_ Metric, g GroupTraits) string {
	return cmp.Or(unless(g.Kind != summary.IdleGroup, "no requests are sent there"),
		unless(g.Kind != manifest.KindTool, "an engine tool sends no requests; its figures are tool.NAME.mean and the like"))
}

func runsTool(_ Metric, g GroupTraits) string {
	return unless(g.Kind == manifest.KindTool, "the group runs no engine tool")
}

const unlikeParts = "a repeat pools no latencies; name one of its parts, as in E/B"

func notRepeat(_ Metric, g GroupTraits) string { return unless(g.Kind != kindRepeat, unlikeParts) }

func streams(_ Metric, g GroupTraits) string {
	return unless(!g.kind.Whole(), g.noun()+" is not streamed as text and has no output tokens; use "+g.kind.FirstWait())
}

func viaProduct(_ Metric, g GroupTraits) string {
	return unless(g.Product, `marks come from the product, so the group needs via = "product"`)
}

func openLoop(_ Metric, g GroupTraits) string {
	return unless(g.OpenLoop, "only an open loop, with a rate, has a schedule")
}

func cold(_ Metric, g GroupTraits) string { return unless(g.Cold, `the group needs start = "cold"`) }

func isRange(_ Metric, g GroupTraits) string {
	return unless(g.Range, "the group needs a range of loads, as in rate = { from = 0.1, to = 5 }")
}

func cancels(_ Metric, g GroupTraits) string {
	return unless(g.Cancels, `the group needs users who give up, as in cancel = { share = 0.2, after = "2s" }`)
}

func loneClient(_ Metric, g GroupTraits) string {
	return unless(g.LoneClient, "it can be told only with one client and no companion on the same engine")
}

func hasDeadline(_ Metric, g GroupTraits) string {
	return unless(g.Deadline, "the group's slo has no deadline")
}

func checksAnswers(_ Metric, g GroupTraits) string {
	return unless(g.AnswerChecks, "none of the group's prompts has expect or forbid")
}

func aboveIdle(_ Metric, g GroupTraits) string {
	return unless(g.Kind != summary.IdleGroup, "only a group has energy above idle")
}

// ownEnergy holds where the energy can be put down to the group's own requests.
func ownEnergy(_ Metric, g GroupTraits) string {
	return cmp.Or(unless(g.Kind != manifest.KindTool && g.Kind != summary.IdleGroup, "no requests are sent there"),
		unless(!g.Shared, "the group runs beside another, so the energy belongs to both"))
}

func hasTokens(_ Metric, g GroupTraits) string {
	return unless(!g.kind.Whole(), g.noun()+" has no tokens; use j_per_request")
}

func ownPhases(_ Metric, g GroupTraits) string {
	return unless(g.Kind != kindRepeat, "name one of the repeat's parts")
}

func coldStart(m Metric, g GroupTraits) string {
	return unless(g.Cold && m.Statistic() != "j_per_token", "only a cold group has it, and not per token")
}
