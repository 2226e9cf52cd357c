package plan

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/format/usertext"
)

// A copy of a plan or site file has a fingerprint in place of each value of env and each argument of on_end.
// It still runs: a last line names the original files, and loading takes the values from there.

const originalNote = "# The hidden values are in "

var (
	originalLine = regexp.MustCompile(`(?m)^` + originalNote + `(".*")$`)
	envKey       = regexp.MustCompile(`(?:^|\.)env\.(\w+)$`)
	// variableKey is how a line of [engine.env] is known when it stands alone, in a comment.
	variableKey = regexp.MustCompile(`^[A-Z][A-Z0-9_]+$`)
)

// privateValue is a value in a TOML text that may be a secret.
type privateValue struct {
	variable string // empty for an argument of on_end
	value    string
	from, to int // its bytes in the text, with the quotes
}

// privateValues lists them in the order of the text. It stops at a fault in the syntax.
func privateValues(text string) (values []privateValue) {
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table := ""
	for parser.NextExpression() {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table, unstable.ArrayTable:
			table = dottedKey("", expression)
		case unstable.KeyValue:
			values = appendPrivate(values, dottedKey(table, expression), expression.Value(), true)
		}
	}
	return values
}

func dottedKey(path string, expression *unstable.Node) string {
	for keys := expression.Key(); keys.Next(); {
		path += "." + string(keys.Node().Data)
	}
	return strings.TrimPrefix(path, ".")
}

// appendPrivate adds what is private in the value of a key. First is false for the later items of a list.
func appendPrivate(values []privateValue, key string, value *unstable.Node, first bool) []privateValue {
	if value.Kind == unstable.Array || value.Kind == unstable.InlineTable {
		for children := value.Children(); children.Next(); first = false {
			if child := children.Node(); child.Kind == unstable.KeyValue {
				values = appendPrivate(values, dottedKey(key, child), child.Value(), true)
			} else {
				values = appendPrivate(values, key, child, first)
			}
		}
		return values
	}
	found := privateValue{value: string(value.Data), from: int(value.Raw.Offset), to: int(value.Raw.Offset + value.Raw.Length)}
	if number, err := strconv.ParseInt(found.value, 0, 64); err == nil && value.Kind == unstable.Integer {
		found.value = strconv.FormatInt(number, 10)
	}
	switch variable := envKey.FindStringSubmatch(key); {
	case variable != nil && key != "engines.env."+variable[1]: // that is a key of an engine named env
		found.variable = variable[1]
	case variableKey.MatchString(key):
		found.variable = key
	case key != "live.on_end" && key != "on_end":
		return values
	case first && !strings.Contains(found.value, " ") && !secret.IsFingerprint(found.value):
		return values // the program's name
	}
	if value.Kind != unstable.String && value.Kind != unstable.Integer || secret.Harmless(found.variable, found.value) {
		return values
	}
	return append(values, found)
}

// replaceValues puts the text that with returns in place of each private value.
func replaceValues(text string, with func(privateValue) string) string {
	for _, found := range slices.Backward(privateValues(text)) {
		if value := with(found); value != found.value {
			text = text[:found.from] + tomlString(value) + text[found.to:]
		}
	}
	return text
}

// tomlString stays on one line, so that later faults keep their line numbers.
func tomlString(value string) string {
	var quoted strings.Builder
	for _, r := range value {
		if r < ' ' || r == '"' || r == '\\' || r == 0x7f {
			fmt.Fprintf(&quoted, `\u%04x`, r)
		} else {
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// hideValues also hides those of a line that is commented out, since an old key may still work.
func hideValues(text string) string {
	hide := func(found privateValue) string { return secret.Shown(found.variable, found.value) }
	lines := strings.Split(replaceValues(text, hide), "\n")
	for i, line := range lines {
		if setting := strings.TrimLeft(line, "# \t"); strings.HasPrefix(strings.TrimSpace(line), "#") {
			lines[i] = line[:len(line)-len(setting)] + replaceValues(setting, hide)
		}
	}
	return strings.Join(lines, "\n")
}

// Copies returns [Plan.Files] as a run folder may hold them. A file with nothing to hide is copied byte for byte.
func (p *Plan) Copies() map[string]string {
	var keys secret.Hider
	for _, variable := range p.KeyVariables() {
		// A shorter key is a dummy such as "ollama", which the plan may use as a word.
		if key := os.Getenv(variable); len(key) >= 16 {
			keys.AddKey(key)
		}
	}
	copies := maps.Clone(p.Files)
	for _, name := range []string{"plan.toml", "site.toml"} {
		text := usertext.Decode(name, p.Files[name]).Text
		hidden := keys.Hide(hideValues(text))
		if hidden == text {
			continue
		}
		hidden = strings.TrimSuffix(hidden, "\n") + "\n\n"
		for _, path := range p.originals {
			if note := originalNote + strconv.Quote(path) + "\n"; !strings.Contains(hidden, note) {
				hidden += note
			}
		}
		copies[name] = hidden
	}
	return copies
}

// reveal returns a plan or site file with the true value in place of each fingerprint.
func (l *loader) reveal(file *usertext.File) *usertext.File {
	l.noteOriginal(file.Path)
	for _, note := range originalLine.FindAllStringSubmatch(file.Text, maxOriginals) {
		if path, err := strconv.Unquote(note[1]); err == nil {
			l.noteOriginal(path)
		}
	}
	revealed := *file
	revealed.Text = replaceValues(file.Text, func(found privateValue) string {
		if !secret.IsFingerprint(found.value) {
			return found.value
		}
		if value, ok := l.trueValue(found); ok {
			return value
		}
		at := place{file: file.Path, line: 1 + strings.Count(file.Text[:found.from], "\n")}
		const hidden = "was hidden when this file was copied into a run folder, and no file that its last lines name still has it"
		if found.variable == "" {
			l.fault(at, "an argument of on_end %s; write it here in place of %q", hidden, found.value)
		} else {
			l.fault(at, "the value of %s %s; export %[1]s, or write the value here in place of %[3]q", found.variable, hidden, found.value)
		}
		return found.value
	})
	return &revealed
}

// maxOriginals is far above the two files that each search in a chain adds.
const maxOriginals = 32

func (l *loader) noteOriginal(path string) {
	// A pipe, such as /dev/stdin, cannot be read a second time.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || l.builtin != nil {
		return
	}
	if path, err := filepath.Abs(path); err == nil && !slices.Contains(l.plan.originals, path) {
		l.plan.originals = append(l.plan.originals, path)
	}
}

// trueValue finds the value that has a fingerprint. One that has changed since is no match.
func (l *loader) trueValue(hidden privateValue) (string, bool) {
	candidates := []string{os.Getenv(hidden.variable)}
	for _, path := range l.plan.originals {
		if file, err := usertext.Read(path, maxPlanBytes); err == nil {
			for _, found := range privateValues(file.Text) {
				candidates = append(candidates, found.value)
			}
		}
	}
	for _, value := range candidates {
		if secret.Fingerprint(value) == hidden.value {
			return value, true
		}
	}
	return "", false
}

// inheritedSecret matches the names of edgesoak's own variables that a child, which inherits them, should not be seen to print.
var inheritedSecret = regexp.MustCompile(`(?i)(TOKEN|KEY|SECRET|PASSWORD|PASSWD|CREDENTIALS?|WEBHOOK(_URL)?)$`)

// Hider knows every secret that the plan's servers and programs are given.
func (p *Plan) Hider() *secret.Hider {
	copies := p.Copies()
	hider := &secret.Hider{Public: func(text string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(copies)), func(file string) bool { return strings.Contains(file, text) })
	}}
	for _, variable := range p.KeyVariables() {
		hider.AddKey(os.Getenv(variable))
	}
	var variables []string
	for _, engine := range p.Engines {
		variables = append(variables, engine.Env...)
	}
	for _, task := range p.Background {
		variables = append(variables, task.Env...)
	}
	if p.Product != nil {
		variables = append(variables, p.Product.Env...)
	}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); inheritedSecret.MatchString(name) {
			variables = append(variables, pair)
		}
	}
	for _, pair := range variables {
		if name, value, _ := strings.Cut(pair, "="); !secret.Harmless(name, value) {
			hider.AddValue(value)
		}
	}
	for _, argument := range p.Live.OnEnd {
		hider.AddValue(argument)
	}
	return hider
}

// notePrivate makes the run's folder private if not everyone may read a file that goes into it.
func (l *loader) notePrivate(path string) {
	if info, err := os.Stat(path); err == nil && l.builtin == nil && info.Mode().Perm()&0o044 != 0o044 {
		l.plan.Private = true
	}
}
