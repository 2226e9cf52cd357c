package powerlog

import (
	"slices"
	"strings"
	"unicode"
)

// words splits a header into lower-case words, also where one is glued to its unit, as in "PowerW".
func words(header string) []string {
	var split []string
	for _, word := range strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(header, "%", " percent ")),
		func(r rune) bool { return !unicode.IsLetter(r) }) {
		for _, stem := range []string{"active", "power", "pwr", "elapsed", "unix", "epoch", "date", "timestamp", "time"} {
			if rest, ok := strings.CutPrefix(word, stem); ok && rest != "" {
				split, word = append(split, stem), rest
			}
		}
		for _, stem := range []string{"powermw", "powerw"} {
			if start, ok := strings.CutSuffix(word, stem); ok {
				split, word = append(split, start, "power"), strings.TrimPrefix(stem, "power")
			}
		}
		// Tools that split names at their capitals make "m_w" of mW.
		if last := len(split) - 1; last >= 0 &&
			slices.Contains([]string{"mw", "uw", "µw", "kw", "ms", "us", "ns", "kwh", "mwh", "mv", "ma"}, split[last]+word) {
			split[last] += word
		} else {
			split = append(split, word)
		}
	}
	return split
}

func hasWord(header, among string) bool {
	return slices.ContainsFunc(words(header), func(word string) bool { return slices.Contains(strings.Fields(among), word) })
}

// lastUnit returns the size of the last of a header's words that is a unit, or 0.
func lastUnit(header string, size func(word string) float64) float64 {
	for _, word := range slices.Backward(words(header)) {
		if unit := size(word); unit != 0 {
			return unit
		}
	}
	return 0
}

// powerUnit returns the watts in the unit that a word names, or 0. No board draws megawatts.
func powerUnit(word string) float64 {
	switch strings.TrimSuffix(word, "s") {
	case "w", "watt":
		if word != "ws" { // watt-seconds
			return 1
		}
	case "mw", "milliwatt":
		return 1e-3
	case "uw", "µw", "μw", "microwatt":
		return 1e-6
	case "kw", "kilowatt":
		return 1e3
	}
	return 0
}

func voltUnit(word string) float64 {
	return map[string]float64{"v": 1, "volt": 1, "volts": 1, "mv": 1e-3, "millivolts": 1e-3}[word]
}

func ampUnit(word string) float64 {
	return map[string]float64{"a": 1, "amp": 1, "amps": 1, "ma": 1e-3, "milliamps": 1e-3, "ua": 1e-6, "µa": 1e-6, "μa": 1e-6}[word]
}

// A USB tester also logs the voltages of its data lines.
func isVolts(header string) bool {
	return (lastUnit(header, voltUnit) != 0 || hasWord(header, "voltage vbus")) && !hasWord(header, "d dp dm dn cc shunt") && !isPower(header)
}

func isAmps(header string) bool {
	return (lastUnit(header, ampUnit) != 0 || hasWord(header, "current ibus")) && !hasWord(header, otherQuantities) && !isPower(header) &&
		!isTime(header) && !isVolts(header)
}

// isDeviceName reports whether a column may say whose reading a row is.
func isDeviceName(header string) bool {
	names := strings.Fields("index gpu id uuid name serial pci bus host hostname ip node address " +
		"device plug outlet socket meter sensor channel")
	split := words(header)
	return len(split) > 0 && !slices.ContainsFunc(split, func(word string) bool { return !slices.Contains(names, word) })
}

// otherQuantities are words that make a column something else than active power.
const otherQuantities = "factor pf mode state status limit cap apparent reactive va var energy " +
	"wh mwh kwh ws h hour hours hr hrs j joules cost db dbm dbw kva mva kvar pct percent"

func isPower(header string) bool {
	return (lastUnit(header, powerUnit) != 0 || hasWord(header, "power pwr wattage")) && !hasWord(header, otherQuantities)
}

func isTime(header string) bool {
	if w := words(header); len(w) == 1 && timeUnit(w[0]) != 0 {
		return true
	}
	return !isPower(header) && hasWord(header, "time timestamp date elapsed epoch unix uptime runtime t ts utc clock zeit datum changed")
}

// cutUnit parts a cell such as "12.5 W" into its number and its lower-case unit.
func cutUnit(cell string) (number, unit string) {
	number = strings.TrimRightFunc(cell, unicode.IsLetter)
	return strings.TrimSpace(number), strings.ToLower(cell[len(number):])
}
