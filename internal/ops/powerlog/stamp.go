package powerlog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// stamp is a time written as text, taken apart.
type stamp struct {
	// date holds year, month and day, the last two swapped if eitherOrder turns out to be day first.
	date        [3]int
	hasDate     bool
	eitherOrder bool
	seconds     float64 // since midnight, or since the hour
	noHours     bool    // a spreadsheet's mm:ss.0
	twoParts    bool    // 10:30 alone, which may be hours and minutes, or minutes and seconds
	zone        int     // seconds east of UTC
	hasZone     bool
}

var clockPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`^(?:(.*?)[\s,_T]+)?(\d{1,5}):(\d\d)(?::(\d\d))?(?:[.,](\d+))?(?:\s*([AP])\.?M\.?)?\s*(Z|UTC|GMT)?(?:([+-]\d\d?):?(\d\d)?)?(?: ` +
			`UTC)?(?: (\d{4}))?$`)
})

var compactPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)[T_ -](\d\d)[-:]?(\d\d)[-:]?(\d\d)`)
})

// parseStamp reads a time of day, with or without a date before it.
func parseStamp(text string) (stamp, bool) { return parseStampAs(text, "") }

// parseStampAs takes a time of two parts in the given form, and else as hours and minutes.
func parseStampAs(text, form string) (s stamp, ok bool) {
	text = strings.ToUpper(strings.Join(strings.Fields(strings.Trim(text, "'[]")), " "))
	m := clockPattern().FindStringSubmatch(text)
	if m == nil {
		if m = clockPattern().FindStringSubmatch(compactPattern().ReplaceAllString(text, "$1-$2-$3 $4:$5:$6")); m == nil {
			return s, false
		}
	}
	number := func(group int) int {
		n, _ := strconv.Atoi(m[group])
		return n
	}
	hours, minutes, seconds := number(2), number(3), number(4)
	s.twoParts = m[1]+m[4]+m[5]+m[6]+m[7]+m[8] == ""
	if s.noHours = m[4] == "" && m[5] != "" || s.twoParts && form == minutesSeconds; s.noHours {
		hours, minutes, seconds = 0, hours, minutes
	}
	if m[6] != "" {
		if hours > 12 {
			return s, false
		}
		if hours %= 12; m[6] == "P" {
			hours += 12
		}
	}
	fraction, _ := strconv.ParseFloat("0."+m[5], 64)
	s.seconds = float64(hours*3600+minutes*60+seconds) + fraction
	s.hasZone, s.zone = m[7] != "" || m[8] != "", number(8)*3600+number(9)*60
	if strings.HasPrefix(m[8], "-") {
		s.zone = number(8)*3600 - number(9)*60
	}
	if s.hasDate = m[1] != ""; s.hasDate && (s.noHours || hours > 24 || !s.parseDate(m[1]+" "+m[10])) {
		return s, false
	}
	return s, (minutes < 60 || s.noHours) && seconds <= 60
}

func (s *stamp) parseDate(text string) bool {
	var numbers []int
	month, yearFirst := 0, false
	for _, part := range strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return strings.ContainsRune(" ,./-", r) }) {
		short := part[:min(3, len(part))]
		if n, err := strconv.Atoi(part); err == nil {
			yearFirst = yearFirst || len(numbers) == 0 && len(part) == 4
			numbers = append(numbers, n)
		} else if at := slices.Index(strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"), short); at >= 0 {
			month = at + 1
		} else if !slices.Contains(strings.Fields("MON TUE WED THU FRI SAT SUN"), short) {
			return false
		}
	}
	switch n := numbers; {
	case month > 0 && len(n) == 2 && yearFirst:
		s.date = [3]int{n[0], month, n[1]}
	case month > 0 && len(n) == 2:
		s.date = [3]int{n[1], month, n[0]}
	case month > 0 || len(n) != 3:
		return false
	case yearFirst:
		s.date = [3]int(n)
	default:
		s.date, s.eitherOrder = [3]int{n[2], n[0], n[1]}, true
	}
	if s.date[0] < 100 {
		s.date[0] += 2000
	}
	return s.date[0] <= 9999
}

// midnight returns the start of the stamp's day in Unix seconds, taking it as UTC if it has no zone.
func (s stamp) midnight(dayFirst bool) (unix int64, ok bool) {
	year, month, day := s.date[0], s.date[1], s.date[2]
	if s.eitherOrder && dayFirst {
		month, day = day, month
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return t.Unix() - int64(s.zone), int(t.Month()) == month && t.Day() == day && t.Year() == year
}
