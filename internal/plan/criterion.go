package plan

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"edgesoak/internal/analysis/capacity"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
)

const maxCriteria = 1000

func (l *loader) readCriteria(root *table) {
	for _, t := range root.tables("criterion", maxCriteria) {
		c := manifest.Criterion{
			Group:  t.text("group", ""),
			Metric: t.text("metric", ""),
			Min:    t.optionalNumber("min", -1e18, 1e18),
			Max:    t.optionalNumber("max", -1e18, 1e18),
		}
		if n := t.integer("min_samples", -1, 0, maxRequests); n >= 0 {
			c.MinSamples = &n
		}
		t.finish()
		t.need("group", `"B"`)
		t.need("metric", `"ttft_ms.p95"`)
		if !t.has("min") {
			t.need("max", "2500, or a min")
		}
		if c.Min != nil && c.Max != nil && *c.Min > *c.Max {
			t.fault("min", "min is above max, so nothing could pass")
		}
		// A group that could not be read at all may be the one that is named.
		if c.Group != "" && c.Metric != "" && !root.misspelt && !l.unsound[""] {
			l.checkCriterion(t, c)
		}
		l.plan.Test.Criteria = append(l.plan.Test.Criteria, c)
	}
}

func (l *loader) checkCriterion(t *table, c manifest.Criterion) {
	groups := l.plan.Test.Named(c.Group)
	if c.Group == idleGroup {
		groups = []manifest.Group{{Name: idleGroup, Kind: idleGroup}}
		if l.plan.Test.IdleMS == 0 {
			t.fault("group", `there is no idle baseline to judge, since [idle] has duration = "0s"`)
		}
	}
	sound := !slices.ContainsFunc(strings.Split(c.Group, "/"), func(name string) bool { return l.unsound[name] })
	if len(groups) == 0 && sound {
		t.fault("group", "no group is named %q; %s", c.Group, l.suggestGroup(c.Group))
	}
	metric, err := metrics.Parse(c.Metric)
	if err != nil {
		shape := metrics.GroupTraits{Kind: manifest.KindChat}
		var paths []string
		if len(groups) > 0 {
			shape = l.shape(groups[0])
		}
		for _, path := range metrics.Paths(shape) {
			if rest, ofTool := strings.CutPrefix(path, "tool.NAME"); !ofTool {
				paths = append(paths, path)
			} else {
				for _, figure := range toolFigures(groups[0]) {
					paths = append(paths, "tool."+figure+rest)
				}
			}
		}
		t.fault("metric", "%v; %s", err, suggestMetric(c.Metric, paths))
		return
	}
	checkShare(t, c, metric)
	if !sound {
		return
	}
	for _, group := range groups {
		if problem := l.obstacle(group, metric); problem != "" {
			t.fault("metric", "group %s: %s", c.Group, problem)
			return
		}
		if group.Range != nil {
			if group.Requests > 0 {
				group.Requests = max(group.Requests, capacity.RequestsNeeded(&group))
			}
			group.DurationMS = 0 // a step runs on, at a rate that is not known yet
			checkCapacity(t, c, group.Range)
		}
		need := metric.SamplesFor(c)
		if most := l.checkedPrompts(group); metric.Needs(metrics.Answers) && c.MinSamples != nil && 0 < most && most < need {
			t.fault("min_samples", "for %s, min_samples counts distinct prompts, and group %s has %d with checks; add prompts, or lower min_samples",
				c.Metric, group.Name, most)
			return
		}
		if most := l.promptsOfClass(group, metric.Class()); metric.Row.Ratio != nil && 0 < most && most < need {
			t.fault("metric", "%s needs %d distinct prompts, and group %s has %d; add prompts, or accept fewer with min_samples",
				c.Metric, need, group.Name, most)
			return
		}
		if most, limit := l.mostSamples(group, metric); metric.OfRequests() && most < need {
			t.fault("metric", "%s needs %d samples, and group %s gives at most %d; raise its %s, or accept fewer with min_samples",
				c.Metric, need, group.Name, most, limit)
			return
		}
	}
}

// checkShare refuses a percentage where a share belongs: max = 5 would pass anything.
func checkShare(t *table, c manifest.Criterion, metric metrics.Metric) {
	if metric.Unit() != metrics.Share {
		return
	}
	for key, bound := range map[string]*float64{"min": c.Min, "max": c.Max} {
		if bound != nil && (*bound < 0 || *bound > 1) {
			t.fault(key, "%s is a share from 0 to 1, so %v %% is written %v", c.Metric, *bound, *bound/100)
		}
	}
}

func (l *loader) suggestGroup(name string) string {
	var names []string
	for _, group := range l.plan.Test.Groups {
		if group.Source == name && group.Role == manifest.RoleCompanion {
			return fmt.Sprintf("it only runs alongside another, and is reported as %q", group.Name)
		}
		if group.Role == manifest.RoleStep && !slices.Contains(names, group.Parent) {
			names = append(names, group.Parent)
		}
		names = append(names, group.Name)
	}
	return usertext.Suggest(name, append(names, idleGroup))
}

var anyPercentile = regexp.MustCompile(`\.p[0-9.]+$`)

func suggestMetric(typed string, paths []string) string {
	// The nearest name to another percentile would be a different bound, so all are listed.
	for _, stem := range []string{typed, anyPercentile.ReplaceAllString(typed, "")} {
		below := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasPrefix(path, stem+".") })
		if len(below) > 0 {
			return usertext.Suggest("", below)
		}
	}
	if nearest := usertext.Nearest(typed, paths); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "a metric is the path of a number in the group's summary, such as latency_ms.p95, failure_rate or power.mean_w"
}

func (l *loader) shape(group manifest.Group) metrics.GroupTraits {
	shape := metrics.TraitsOf(&l.plan.Test, &group)
	prompts := l.plan.Inputs.Select(group)
	if shape.Classes == nil && prompts.FromFile {
		shape.Classes = prompts.Classes()
	}
	// With no meter in the plan the board's own rails stand in, and only the board knows them.
	for _, meter := range l.plan.Meters {
		shape.Meters = append(shape.Meters, meter.Name)
	}
	shape.Probes = []string{}
	for _, probe := range l.plan.Probes {
		shape.Probes = append(shape.Probes, probe.Name)
	}
	shape.Tasks = l.tasksDuring(group)
	for _, key := range []string{manifest.KeyAmbientC, manifest.KeyBatteryWh, manifest.KeyRequestsPerHour} {
		if _, usable := manifest.EnvironmentNumber(l.plan.Environment, key); !usable {
			shape.NotGiven = append(shape.NotGiven, key)
		}
	}
	// A prompt file with faults has been reported, and may well hold checks.
	shape.AnswerChecks = l.checkedPrompts(group) > 0 || prompts.FromFile && prompts.Len() == 0
	return shape
}

// tasksDuring names the background tasks that run for all of a group's time. One that is only watched always runs.
func (l *loader) tasksDuring(group manifest.Group) []string {
	names := append([]string{}, l.plan.Test.TasksBeside(&group)...)
	if group.Kind == idleGroup {
		names = append(names, l.plan.Test.IdleBackground...)
	}
	for _, task := range l.plan.Background {
		if task.Process != "" {
			names = append(names, task.Name)
		}
	}
	return names
}

// checkedPrompts counts the prompts with checks that a group sends. For a repeat it adds up those of its parts.
func (l *loader) checkedPrompts(group manifest.Group) (count int) {
	if group.Role != manifest.RoleRepeat {
		if !metrics.KindOf(group.Kind).Streams {
			return 0
		}
		return l.plan.Inputs.Select(group).Count(workload.Prompt.HasChecks)
	}
	for _, part := range l.plan.Test.Inside(group.Name, manifest.RolePart) {
		count += l.checkedPrompts(part)
	}
	return count
}

// obstacle says why a group can never have the figure.
func (l *loader) obstacle(group manifest.Group, metric metrics.Metric) string {
	if err := metric.Applies(l.shape(group)); err != nil {
		return err.Error()
	}
	if prompts := l.plan.Inputs.Select(group); metric.Row == metrics.WordErrorRate && prompts.Len() > 0 &&
		prompts.Count(workload.Prompt.HasTranscript) == 0 {
		return `word_error_rate needs to know what was said; give the lines of its clips a "transcript"`
	}
	if metric.Figure() == "tool" {
		if name, figures := strings.Split(metric.String(), ".")[1], toolFigures(group); !slices.Contains(figures, name) {
			return fmt.Sprintf("%s gives no figure %q; %s", group.Tool, name, usertext.Suggest(name, figures))
		}
	}
	if metric.Figure() == "slo_attainment" && !l.plan.Test.HasSLO(&group) {
		return `no bound of an slo applies to its requests, so slo_attainment would count any success, however slow; ` +
			`add one, as in slo = { deadline = "10s" }, or limit failure_rate`
	}
	outer := l.plan.Test.Outermost(&group)
	if rule := outer.Steady; metric.Steady() && rule != nil && 2*rule.OverMS > outer.DurationMS {
		return fmt.Sprintf("%s needs a steady window, which opens after %[2]s at the earliest and must last %[2]s; "+
			"give %s a duration of at least twice that",
			metric, human.Duration(rule.OverMS), outer.Name)
	}
	return ""
}

// promptsOfClass counts a group's prompts, or those of one class. It is 0 where each is made up anew.
func (l *loader) promptsOfClass(group manifest.Group, class string) int {
	if group.InputTokens > 0 {
		return 0
	}
	prompts := l.plan.Inputs.Select(group)
	return prompts.Count(func(p workload.Prompt) bool { return class == "" || prompts.Class(p) == class })
}

// mostSamples bounds the requests behind a figure, and names the key that limits them.
func (l *loader) mostSamples(group manifest.Group, metric metrics.Metric) (most int, limit string) {
	most, limit = math.MaxInt32, "requests"
	if group.Requests > 0 {
		most = group.Requests
	}
	if arrivals := group.Rate*group.DurationMS/1000 + 1; group.Arrival == "constant" && group.DurationMS > 0 && arrivals < float64(most) {
		most, limit = min(most, int(arrivals)*max(group.Turns, 1)), "duration"
	}
	if metric.Turn() > 0 && most < math.MaxInt32 {
		return most / metric.Turn(), limit // each conversation sends the earlier turns too
	}
	prompts := l.plan.Inputs.Select(group)
	if most == math.MaxInt32 || !prompts.FromFile || group.Turns > 1 || group.Cache == manifest.CacheHit {
		return most, limit
	}
	counts := func(p workload.Prompt) bool {
		return (metric.Class() == "" || prompts.Class(p) == metric.Class()) && (p.HasChecks() || !strings.HasPrefix(metric.Figure(), "answer"))
	}
	if weight, mixed := group.Mix[metric.Class()]; mixed {
		total := 0.0
		for _, other := range group.Mix {
			total += other
		}
		return int(math.Ceil(float64(most)*weight/total - 1e-9)), limit
	}
	// Without a mix the prompts go round in file order, from a place that warm-up decides.
	if prompts.Len() == 0 || len(group.Mix) > 0 {
		return most, limit
	}
	counted := prompts.Count(counts)
	return most/prompts.Len()*counted + min(most%prompts.Len(), counted), limit
}
