// Package shell writes commands that are safe to paste into a shell.
package shell

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// plainWord means itself in every shell. In zsh, a word that starts with = does not.
	plainWord    = regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Word quotes text so that a shell reads it as one argument, and expands nothing in it.
// The result holds only printable characters, so it is the same after a terminal or a page has shown it.
func Word(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	// The quote itself is written as a number, so that the word stays closed in a shell that lacks this form.
	var word strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&word, `\%03o`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}

// Set gives a variable a value for the command that follows.
func Set(name, value string) string { return Word(name) + "=" + Word(value) }

// Pass is like [Set], with the value of another variable. The shell stops with a message if that is not set.
func Pass(name, from string) string {
	if !variableName.MatchString(from) {
		from = "VALUE"
	}
	return Word(name) + `="${` + from + `:?}"`
}
