// Package nvpmodel reads the files in which a Jetson keeps its power modes.
package nvpmodel

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"edgesoak/internal/sys/sysfs"
)

// DefaultConf is the file of modes, unless nvpmodel was given another with -f.
const DefaultConf = "/etc/nvpmodel.conf"

// StatusFile names the mode, and outlasts a reboot.
const StatusFile = "/var/lib/nvpmodel/status"

// Conf is a file of power modes.
type Conf struct {
	Path  string // as the board names it
	Modes []Mode
	// Files holds the places where each setting may go. They differ by kernel.
	Files map[Setting][]string
}

// Mode is one power mode.
type Mode struct {
	ID     int
	Name   string
	Values map[Setting]string
}

// Setting is the first two words of a line such as "GPU MAX_FREQ 408000000".
type Setting struct{ Unit, Key string }

// Current returns the id in the status file. It is no proof that the mode is in force.
func Current(root string) (id int, known bool) {
	// The id is padded with zeros, but decimal.
	n, known := sysfs.IntAfter([]byte(sysfs.Text(filepath.Join(root, StatusFile))), "pmode:")
	return int(n), known
}

// Read returns the modes in use on the board under root; none if their file cannot be read.
func Read(root string) Conf {
	path := filepath.Join("/", cmp.Or(sysfs.Text(filepath.Join(root, "var/lib/nvpmodel/conf_file_path")), DefaultConf))
	conf := parse(sysfs.Text(filepath.Join(root, path)))
	conf.Path = path
	return conf
}

// Mode returns the mode with that id.
func (c Conf) Mode(id int) (Mode, bool) {
	for _, mode := range c.Modes {
		if mode.ID == id {
			return mode, true
		}
	}
	return Mode{}, false
}

func parse(text string) Conf {
	conf := Conf{Files: map[Setting][]string{}}
	var unit string               // inside < PARAM >
	var values map[Setting]string // inside < POWER_MODEL >
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.NewReplacer("<", " ", ">", " ").Replace(line))
		switch {
		case len(words) == 0:
		case strings.Contains(line, "<"):
			unit, values = "", nil
			if words[0] == "PARAM" {
				unit = attribute(words, "NAME=")
			} else if id, err := strconv.Atoi(attribute(words, "ID=")); err == nil && words[0] == "POWER_MODEL" {
				values = map[Setting]string{}
				conf.Modes = append(conf.Modes, Mode{id, attribute(words, "NAME="), values})
			}
		case unit != "" && len(words) == 2:
			setting := Setting{unit, strings.TrimSuffix(words[0], "_KNEXT")}
			conf.Files[setting] = append(conf.Files[setting], words[1])
		case values != nil && len(words) == 3:
			values[Setting{words[0], words[1]}] = words[2]
		}
	}
	return conf
}

func attribute(words []string, prefix string) string {
	for _, word := range words {
		if value, ok := strings.CutPrefix(word, prefix); ok {
			return value
		}
	}
	return ""
}
