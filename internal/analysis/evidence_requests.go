package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
)

// successes are those of the claim's window and class.
func (c claim) successes() metrics.List {
	return c.extent.requests.Filter(func(r *Request) bool { return r.Succeeded() && c.metric.Selects(r) })
}

// onlyOf words how few of the requests have something. It is empty if nearly all do.
func onlyOf(requests metrics.List, has func(*Request) bool, what string) string {
	if n := requests.Count(has); float64(n) < summary.MinCoverage*float64(requests.Len()) {
		return fmt.Sprintf("only %d of %d replies %s", n, requests.Len(), what)
	}
	return ""
}

// anyOf words how many of the requests have a fault. It is empty if none has.
func anyOf(requests metrics.List, faulty func(*Request) bool, what string) string {
	if n := requests.Count(faulty); n > 0 {
		return fmt.Sprintf("%d of %d replies %s", n, requests.Len(), what)
	}
	return ""
}

// samplesFromAll keeps a distribution from resting on the few replies that happened to give it.
func samplesFromAll(_ *analyser, c claim) string {
	row := c.metric.Row
	if figure, isDrift := strings.CutSuffix(strings.TrimPrefix(row.Name, "drift."), "_p50"); isDrift {
		if median, err := metrics.Parse(figure + "_ms.p50"); err == nil {
			row = median.Row
		}
	}
	if row.Sample == nil || c.metric.Statistic() == "n" {
		return ""
	}
	expected := c.extent.requests.Filter(func(r *Request) bool {
		return (r.Succeeded() || row.OfAttempts) && c.metric.Selects(r) && (row.Expected == nil || row.Expected(r))
	})
	why := onlyOf(expected, func(r *Request) bool { return known(row.Sample(r)) }, "gave this figure")
	if cause := whyNoPace(row, expected); why != "" && cause != "" {
		return why + ": " + cause
	} else if why != "" {
		return why + ", and the others may be worse; the CSV report shows which lack it"
	}
	return ""
}

func outcomesRecorded(a *analyser, c claim) string {
	if c.group != nil && a.lostOutcomes(c.extent) {
		return "the outcomes of some requests were lost with a damaged part of the record; copy the run again, or repeat it"
	}
	return ""
}

// plannedClasses gives the number of the request at which each of a group's
// classes is first sent, or 0 where the manifest does not say.
func (a *analyser) plannedClasses(plan *manifest.Group) map[string]int {
	if plan.Cache == manifest.CacheHit {
		return nil // one prompt is sent again and again
	}
	if classes, ok := a.Manifest.PromptClasses[plan.Name]; ok {
		return classes
	}
	if classes, ok := a.Manifest.PromptClasses[plan.Parent]; ok && plan.Role == manifest.RoleStep {
		return classes
	}
	classes := map[string]int{}
	for _, class := range slices.AppendSeq(slices.Clone(plan.Classes), maps.Keys(plan.Mix)) {
		classes[class] = 0
	}
	return classes
}

// unsentClasses words the classes that an extent never sent, and is empty if there are none.
func (a *analyser) unsentClasses(s *extent) string {
	if s.plan == nil || s.requests.Len() == 0 {
		return ""
	}
	unsent := maps.Clone(a.plannedClasses(s.plan))
	for _, r := range s.requests.All() {
		if delete(unsent, r.Class); len(unsent) == 0 {
			return ""
		}
	}
	return fmt.Sprintf("no prompt of %s was sent; %s", ClassList(slices.Sorted(maps.Keys(unsent))), ClassAdvice(s.plan))
}

// ClassList names classes of prompts in a message.
func ClassList(classes []string) string {
	const most = 5
	switch n := len(classes); {
	case n == 1:
		return "the class " + classes[0]
	case n > most:
		return fmt.Sprintf("the classes %s and %d more", strings.Join(classes[:most], ", "), n-most)
	}
	return "the classes " + strings.Join(classes, ", ")
}

// ClassAdvice says how a group can come to send all its classes.
func ClassAdvice(plan *manifest.Group) string {
	if len(plan.Mix) > 0 || plan.Order == manifest.OrderSpread {
		return "send more requests, or leave that class out"
	}
	return `set order = "spread", send more requests, or name the classes that the group is for`
}

// A cold group cannot afford a request of every class, so it only gets a warning.
func classesSent(a *analyser, c claim) string {
	if c.group == nil || c.group.plan.Cold {
		return ""
	}
	return a.unsentClasses(c.extent)
}

func timesInOrder(_ *analyser, c claim) string {
	const fix = "; the record cannot be trusted, so repeat the run"
	successes := c.successes()
	if why := anyOf(successes, func(r *Request) bool { return r.Disordered }, "have times that are out of order"); why != "" {
		return why + fix
	}
	if why := onlyOf(successes, func(r *Request) bool { return known(r.LatencyMS) || known(r.FirstTokenMS) }, "have a time of arrival"); why != "" {
		return why + fix
	}
	return ""
}

func scheduleRecorded(_ *analyser, c claim) string {
	if c.group == nil || c.group.plan.Rate == 0 {
		return ""
	}
	// The later turns of a conversation follow an answer, and no schedule.
	const earlyMS = -10
	unscheduled := func(r *Request) bool { return r.ConversationTurn <= 1 && !(r.LatenessMS() > earlyMS) }
	if why := anyOf(c.successes(), unscheduled, "have no scheduled time, or one after they were sent"); why != "" {
		return why + "; the record cannot be trusted, so repeat the run"
	}
	return ""
}

func falseCounts(requests metrics.List) string {
	if why := anyOf(requests, func(r *Request) bool { return r.FalseCount }, "came with a token count that cannot be true (above max_tokens, or too few for the text)"); why != "" {
		return why + "; check the server or the proxy that counts them, or judge latency_ms"
	}
	return ""
}

func openPaces(requests metrics.List) string {
	if why := anyOf(requests, func(r *Request) bool { return r.PaceOpen }, "came in uneven pieces with no running token count, which leaves the time per token open"); why != "" {
		return why + "; ask for longer replies, or judge max_gap_ms or latency_ms"
	}
	return ""
}

// whyNoPace explains a figure of tokens that replies did not give.
func whyNoPace(row *metrics.Figure, successes metrics.List) string {
	if !slices.Contains(row.Evidence, metrics.TokenCounts) {
		return ""
	}
	why := falseCounts(successes)
	if uncounted := anyOf(successes, func(r *Request) bool { return !known(r.OutputTokens) }, "came with no token count"); why == "" && uncounted != "" {
		why = uncounted + "; have the server or product report its usage, or judge latency_ms"
	}
	return cmp.Or(why, openPaces(successes))
}

// The server's own counters stand in for a product's missing counts, so a total may be known without them.
func countsTrue(_ *analyser, c claim) string {
	successes := c.successes()
	if why := falseCounts(successes); why != "" || c.figures.Tokens != nil || c.metric.Row.Sample != nil {
		return why
	}
	if why := onlyOf(successes, func(r *Request) bool { return !r.Traits.Streams || known(r.OutputTokens) }, "came with a token count"); why != "" {
		return why + "; have the server or product report its usage"
	}
	return ""
}

// shortReplies words the replies that did not reach the length that their group fixes.
func (a *analyser) shortReplies(successes metrics.List) (n int, why string) {
	short := successes.Filter(func(r *Request) bool { return !r.FullLength && r.Traits.Streams && a.test.Find(r.Group).FixedLength })
	if short.Len() == 0 {
		return 0, ""
	}
	how := "cannot be shown to have reached the fixed length"
	if lengths := metrics.Distribute(short, func(r *Request) float64 { return r.OutputTokens }); lengths != nil {
		how = fmt.Sprintf("stopped short of the fixed length, typically at %s of %d tokens", human.Exact(lengths.P50), a.test.Find(short.At(0).Group).MaxTokens)
	}
	fix := `use a server that can ignore the end of text, or set length = "natural"`
	if short.At(0).CutByContext {
		fix = "give the server a larger context, or lower max_tokens"
	}
	return short.Len(), fmt.Sprintf("%d of %d replies %s; %s", short.Len(), successes.Len(), how, fix)
}

func lengthKept(a *analyser, c claim) string {
	const toleratedShare = 0.01
	successes := c.successes()
	if n, why := a.shortReplies(successes); float64(n) > toleratedShare*float64(successes.Len()) {
		return why
	}
	return ""
}

// deadlineAtLength is for figures of the SLO, of whose bounds only the deadline depends on a reply's length.
func deadlineAtLength(a *analyser, c claim) string {
	if c.extent.requests.Any(func(r *Request) bool { return r.SLO != nil && r.SLO.DeadlineMS != nil }) {
		return lengthKept(a, c)
	}
	return ""
}

// marksKeptComing lets a span be in some requests only, but not stop for good.
func marksKeptComing(_ *analyser, c claim) string {
	const unlikely = 0.01
	successes := c.successes()
	marked := func(r *Request) bool { return len(r.Spans) > 0 || known(r.FirstVisibleMS) }
	until, at := successes.Len(), successes.Lender()
	for until > 0 && !marked(at(until-1)) {
		until--
	}
	chance, skipped := 1.0, 1-float64(successes.Count(marked))/float64(until+1)
	for range successes.Len() - until {
		chance *= skipped
	}
	if float64(until) < summary.MinCoverage*float64(successes.Len()) && chance < unlikely {
		return fmt.Sprintf("the product's marks stopped after %d of %d replies; see its log from then on", until, successes.Len())
	}
	return ""
}

// answersChecked needs a prompt whose answer was checked once to have been checked every time.
func answersChecked(_ *analyser, c claim) string {
	type question struct {
		promptID string
		turn     uint16
	}
	successes, hasChecks := c.successes(), map[question]bool{}
	for _, r := range successes.All() {
		if r.AnswerChecked {
			hasChecks[question{r.PromptID, r.ConversationTurn}] = true
		}
	}
	toCheck := successes.Filter(func(r *Request) bool { return hasChecks[question{r.PromptID, r.ConversationTurn}] })
	if why := onlyOf(toCheck, func(r *Request) bool { return r.AnswerChecked }, "to prompts with checks were checked"); why != "" {
		return why + "; the record cannot be trusted, so repeat the run"
	}
	return ""
}

func serverTimersTrue(_ *analyser, c claim) string {
	const fix = "; judge ttft_ms or tpot_ms, which edgesoak times itself"
	successes := c.successes()
	impossible := func(r *Request) bool {
		s := r.Server
		return s != nil && (s.PromptMS < 0 || s.PredictedMS < 0 || s.PredictedMS == 0 && s.PredictedTokens > 1 ||
			(s.PromptMS+s.PredictedMS)/2 > r.DoneMS-r.SentMS)
	}
	why := cmp.Or(onlyOf(successes, func(r *Request) bool { return r.Server != nil }, "came with the server's own timings"),
		anyOf(successes, impossible, "came with timings that cannot be true"))
	if why != "" {
		return why + fix
	}
	return ""
}

func serverTotalsMoved(_ *analyser, c claim) string {
	if c.figures.Via == manifest.ViaServer && c.figures.Success > 0 && !(orNaN(c.figures.Counters.PredictedTokens) > 0) {
		return "the server's counters stood still while it answered; judge the figures of the replies"
	}
	return ""
}

func cacheCounted(_ *analyser, c claim) string {
	if why := onlyOf(c.successes(), func(r *Request) bool { return known(r.CachedTokens) && known(r.InputTokens) }, "say how much of their prompt was cached"); why != "" {
		return why + "; this figure needs a server that reports cached tokens"
	}
	return ""
}

func toolFinished(_ *analyser, c claim) string {
	const fix = "; see the tool's output in the record's events"
	repeats := c.figures.Tool[c.metric.Name()]
	switch {
	case repeats.N < c.group.plan.Requests:
		return fmt.Sprintf("the tool gave %d of %s%s", repeats.N, human.Count(c.group.plan.Requests, "repeat"), fix)
	case repeats.Min < 0 || repeats.Min == 0 && strings.HasSuffix(c.metric.Name(), "_per_s"):
		return fmt.Sprintf("the tool gave %s, which cannot be true%s", human.Exact(repeats.Min), fix)
	}
	return ""
}

// warnOfEvidence says what is wrong with a group's replies, whether or not a criterion rests on it.
func (a *analyser) warnOfEvidence(g *group, figures *summary.Group) {
	successes := g.whole.requests.Filter((*Request).Succeeded)
	warn := func(code, message string) {
		if message != "" {
			a.addWarning(code, figures.Name, "%s", message)
		}
	}
	_, short := a.shortReplies(successes)
	warn("length_not_kept", short)
	warn("false_token_count", falseCounts(successes))
	warn("tpot_open", openPaces(successes))
	if a.Manifest.Mode == manifest.ModeTrial || figures.State != summary.StateDone {
		return
	}
	warn("class_not_sent", a.unsentClasses(g.whole))
	if g.plan.Range == nil && slices.ContainsFunc(a.test.Criteria, func(c manifest.Criterion) bool { return c.Group == g.plan.Name && c.Metric == "slo_attainment" }) {
		a.warnOfNoSLO(g.plan.Name, g.plan)
	}
	warn("turn_not_sent", unreachedTurns(g.whole))
	unanswered := filter(slices.Sorted(maps.Keys(figures.Classes)), func(class string) bool { return figures.Classes[class].Success == 0 })
	if figures.Attempts > 0 && figures.Success == 0 {
		warn("no_success", "no request succeeded, so the group has no latencies")
	} else if len(unanswered) > 0 {
		warn("no_success", "no prompt of "+ClassList(unanswered)+" was answered, so the latencies are those of the other classes")
	}
}

// warnOfClassesAhead is a trial's word on the classes that the full plan will not reach.
func (a *analyser) warnOfClassesAhead(plan *manifest.Group, requests float64) {
	classes := a.plannedClasses(plan)
	late := filter(slices.Sorted(maps.Keys(classes)), func(class string) bool { return float64(classes[class]) > requests })
	if len(late) == 0 {
		return
	}
	why := fmt.Sprintf("its %.0f requests will not reach a prompt of %s; %s", requests, ClassList(late), ClassAdvice(plan))
	a.addWarning("class_not_sent", plan.Name, "%s", why)
	for i := range a.Summary.Trial.Criteria {
		if need := &a.Summary.Trial.Criteria[i]; need.Group == plan.Name && need.Enough && !plan.Cold {
			need.Enough, need.Reason = false, why
		}
	}
}
