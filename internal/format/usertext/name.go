package usertext

import (
	"cmp"
	"fmt"
	"strings"
)

const maxNameLength = 64

// NotInName reports whether a character is none of letters, digits, _ and -.
func NotInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// ValidName reports whether a name can stand in a metric's path and in a file's name.
func ValidName(name string) bool {
	return name != "" && len(name) <= maxNameLength && !strings.ContainsFunc(name, NotInName)
}

// SafeName turns any text into a valid name.
func SafeName(text, fallback string) string {
	name := strings.Trim(strings.Join(strings.FieldsFunc(text, NotInName), "-"), "-")
	return cmp.Or(name[:min(len(name), maxNameLength)], fallback)
}

// NameAdvice says how to make a name valid.
func NameAdvice(name string) string {
	return fmt.Sprintf("%q must be at most %d letters, digits, _ and -, such as %q", name, maxNameLength, SafeName(name, "a"))
}
