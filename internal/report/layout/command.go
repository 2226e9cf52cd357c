package layout

import (
	"strings"

	"edgesoak/internal/format/usertext"
)

// Command is a shell command to copy, as words that are quoted already. Every format keeps it fit to paste.
type Command []string

func (c Command) empty() bool { return len(c) == 0 }

func (c Command) line() string { return usertext.SafeLine(strings.Join(c, " ")) }

// lines breaks the command with backslashes, but never inside a word or between a flag and its value.
func (c Command) lines(columns int) (lines []string) {
	const goesOn = ` \`
	line := ""
	for i := 0; i < len(c); i++ {
		piece := c[i : i+1]
		if i+1 < len(c) && strings.HasPrefix(c[i], "-") && !strings.HasPrefix(c[i+1], "-") {
			piece = c[i : i+2]
			i++
		}
		switch text := piece.line(); {
		case line == "":
			line = indent + text
		case width(line+" "+text+goesOn) <= columns:
			line += " " + text
		default:
			lines, line = append(lines, line+goesOn), indent+indent+text
		}
	}
	return append(lines, line)
}

// fenced is a block of Markdown that no text in the command can close.
func (c Command) fenced() string {
	fence := "```"
	for strings.Contains(c.line(), fence) {
		fence += "`"
	}
	return "\n" + fence + "sh\n" + c.line() + "\n" + fence + "\n"
}
