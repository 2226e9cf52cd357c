package plan

import (
	"net/url"
	"slices"
	"strings"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/format/usertext"
)

const keyAdvice = `keep the secret in an environment variable, which children inherit; ` +
	`api_key_env = "NAME" names the one that holds a server's key, and password_env a plug's password`

// looksSecret reports whether a key, flag or variable is named as credentials are.
func looksSecret(name string) bool {
	folded := usertext.Fold(name)
	return folded == "token" || slices.ContainsFunc(
		[]string{"apikey", "accesskey", "secretkey", "secret", "password", "hftoken", "apitoken", "authtoken", "accesstoken"},
		func(suffix string) bool { return strings.HasSuffix(folded, suffix) })
}

func flagOf(arg string) string { return arg[:strings.IndexAny(arg+" ", "= ")] }

func secretFlag(arg string) bool { return strings.HasPrefix(arg, "--") && looksSecret(flagOf(arg)) }

// secretInside names a variable or flag to which one word of a command gives a secret, as after "env",
// "docker run -e" or "sh -c". It is empty if there is none. A shell's "$KEY" only says where the secret is.
func secretInside(word string) string {
	parts := strings.Fields(word)
	for i, part := range parts {
		name, value, set := strings.Cut(strings.TrimPrefix(part, "--env="), "=")
		if secretFlag(name) && !set && i+1 < len(parts) {
			value, set = parts[i+1], true
		}
		if !set || len(parts) > 1 && strings.HasPrefix(strings.TrimPrefix(value, `"`), "$") {
			continue
		}
		likeAKey := name == strings.ToUpper(name) && inheritedSecret.MatchString(name) &&
			!secret.Harmless(name, value) && !strings.HasPrefix(value, "/")
		if secretFlag(name) || validVariable(name) && (looksSecret(name) || likeAKey) {
			return name
		}
	}
	return ""
}

func validVariable(name string) bool {
	return name != "" && !strings.ContainsFunc(name, usertext.NotInName) && !strings.Contains(name, "-") && (name[0] < '0' || name[0] > '9')
}

// apiKeyEnv never repeats a faulty value, which may be the key itself.
func (t *table) apiKeyEnv() string {
	name := t.text("api_key_env", "")
	if name != "" && !validVariable(name) {
		t.fault("api_key_env", `api_key_env must be the name of an environment variable, such as "SERVER_KEY", and never the key itself`)
	}
	return name
}

// env reads variables as sorted NAME=value pairs.
func (t *table) env() []string {
	variables := t.table("env")
	var pairs []string
	for _, name := range variables.keys() {
		field := variables.fields[name]
		value, isText := field.value.(string)
		if number, isInteger := field.value.(int64); isInteger {
			value, isText = numberText(float64(number)), true
		}
		switch {
		case looksSecret(name):
			variables.fault(name, "%s is refused, because a plan is copied into every run folder; %s", name, keyAdvice)
		case !validVariable(name):
			variables.fault(name, "%q is not the name of a variable, which has only letters, digits and _", name)
		case !isText || strings.ContainsRune(value, 0):
			variables.wrongType(name, field, "text in quotes")
		}
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

// url never repeats a faulty value, which may hold a password.
func (t *table) url() string {
	text := t.text("url", "")
	if text == "" {
		return ""
	}
	parsed, err := url.Parse(text)
	switch {
	case err == nil && (parsed.User != nil || parsed.RawQuery != ""):
		t.fault("url", "url may hold no user, password or query, because a plan is copied into every run folder; %s", keyAdvice)
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.Fragment != "":
		t.fault("url", `url must be an HTTP address, such as "http://127.0.0.1:8080"`)
	}
	return strings.TrimRight(text, "/")
}
