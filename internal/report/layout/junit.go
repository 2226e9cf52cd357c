package layout

import (
	"fmt"
	"html"
	"io"
	"strings"

	"edgesoak/internal/format/usertext"
)

// Outcome is how a test case ended. The empty one passed.
type Outcome string

// The outcomes, by their elements' names.
const (
	Failed  Outcome = "failure"
	Errored Outcome = "error"
	Skipped Outcome = "skipped"
)

// Suite is what a CI system lists.
type Suite struct {
	Name       string
	Seconds    float64
	Properties [][2]string
	Cases      []Case
}

// Case is one line of a suite.
type Case struct {
	Name    string
	Outcome Outcome
	Message string
}

// Conclusion is the verdict box as running text.
func (d *Document) Conclusion() string {
	parts := []string{strings.TrimSuffix(d.Headline, ".") + "."}
	for _, item := range d.Findings {
		parts = append(parts, strings.TrimSpace(strings.TrimPrefix(item.Label+": ", ": ")+item.running()))
	}
	return strings.Join(append(parts, d.Summary...), " ")
}

// xmlText escapes text for an element or an attribute, and drops what XML cannot hold.
func xmlText(text string) string {
	return html.EscapeString(strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd").Replace(usertext.SafeLines(text)))
}

// JUnit writes a suite, with the document's text as its output.
func (d *Document) JUnit(w io.Writer, suite Suite) error {
	name := "edgesoak." + suite.Name
	if d.Simulated {
		name += ".SIMULATED"
	}
	var text, out strings.Builder
	if err := d.Text(&text, Screen{}); err != nil {
		return err
	}
	counts := map[Outcome]int{}
	for _, c := range suite.Cases {
		counts[c.Outcome]++
	}
	totals := fmt.Sprintf(`tests="%d" failures="%d" errors="%d" time="%.3f"`, len(suite.Cases), counts[Failed], counts[Errored], suite.Seconds)
	fmt.Fprintf(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"edgesoak\" %s>\n", totals)
	fmt.Fprintf(&out, "  <testsuite name=\"%s\" %s skipped=\"%d\">\n    <properties>\n", xmlText(name), totals, counts[Skipped])
	for _, property := range suite.Properties {
		fmt.Fprintf(&out, "      <property name=\"%s\" value=\"%s\"/>\n", xmlText(property[0]), xmlText(property[1]))
	}
	out.WriteString("    </properties>\n")
	for _, c := range suite.Cases {
		fmt.Fprintf(&out, "    <testcase classname=\"%s\" name=\"%s\" time=\"0\">\n", xmlText(name), xmlText(c.Name))
		if c.Outcome != "" {
			fmt.Fprintf(&out, "      <%s message=\"%s\"/>\n", c.Outcome, xmlText(c.Message))
		}
		fmt.Fprintf(&out, "      <system-out>%s</system-out>\n    </testcase>\n", xmlText(c.Message))
	}
	fmt.Fprintf(&out, "    <system-out>%s</system-out>\n  </testsuite>\n</testsuites>\n", xmlText(text.String()))
	_, err := io.WriteString(w, out.String())
	return err
}
