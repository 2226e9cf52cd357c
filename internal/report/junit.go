package report

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/report/layout"
)

// xmlText escapes text for an element or an attribute, and drops what XML cannot hold.
func xmlText(text string) string {
	return html.EscapeString(strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd").Replace(usertext.SafeLines(text)))
}

// junit writes a test case for the verdict and for each criterion. Inconclusive
// is an error rather than a skip, since a CI system shows a skip as green.
func (r *run) junit(w io.Writer) error {
	document := r.brief(false)
	suite := "edgesoak." + document.Title
	if r.Simulated {
		suite += ".SIMULATED"
	}
	var cases strings.Builder
	counts := map[string]int{}
	add := func(class, name, element, message string) {
		counts[element]++
		fmt.Fprintf(&cases, "    <testcase classname=\"%s\" name=\"%s\" time=\"0\">\n", xmlText(class), xmlText(name))
		if element != "" {
			fmt.Fprintf(&cases, "      <%s message=\"%s\"/>\n", element, xmlText(message))
		}
		fmt.Fprintf(&cases, "      <system-out>%s</system-out>\n    </testcase>\n", xmlText(message))
	}

	element := map[summary.Verdict]string{summary.Rejected: "failure", summary.Inconclusive: "error", "": "skipped"}[r.Verdict]
	add(suite, "verdict", element, strings.Join(append([]string{sentence(document.Headline)}, document.Summary...), " "))
	for _, c := range r.Criteria {
		name := joinKnown(" ", CriterionGroup(c), c.Metric, CriterionLimit(c))
		if c.Implicit {
			name += " (implicit)"
		}
		add(suite, name, map[summary.Result]string{summary.Fail: "failure", summary.Undecided: "error"}[c.Result],
			joinKnown(", ", string(c.Result)+": value "+cmp.Or(CriterionValue(c, c.Value), "not measured"), labelled("n ", count(c.N), ""), c.Reason))
	}

	var text, out strings.Builder
	if err := document.Text(&text, layout.Screen{}); err != nil {
		return err
	}
	totals := fmt.Sprintf(`tests="%d" failures="%d" errors="%d" time="%.3f"`, 1+len(r.Criteria), counts["failure"], counts["error"], r.Record.ReadToMS/1000)
	fmt.Fprintf(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"edgesoak\" %s>\n", totals)
	fmt.Fprintf(&out, "  <testsuite name=\"%s\" %s skipped=\"%d\">\n    <properties>\n", xmlText(suite), totals, counts["skipped"])
	for _, property := range []fact{
		{"run_id", r.RunID}, {"verdict", cmp.Or(string(r.Verdict), layout.Missing)}, {"scope", r.Scope}, {"simulated", fmt.Sprint(r.Simulated)},
		{"not_covered", strings.Join(r.NotCovered, " ")}, {"test_id", r.TestID}, {"config_id", r.ConfigID},
	} {
		fmt.Fprintf(&out, "      <property name=\"%s\" value=\"%s\"/>\n", property.name, xmlText(property.value))
	}
	fmt.Fprintf(&out, "    </properties>\n%s    <system-out>%s</system-out>\n  </testsuite>\n</testsuites>\n", &cases, xmlText(text.String()))
	_, err := io.WriteString(w, out.String())
	return err
}
