package plan

import (
	"strconv"
	"strings"
)

// rateAt reads requests a second, or a count over a time such as "30/h", "2/min" or "1/90s".
func (t *table) rateAt(key string, n *node, least, most float64) (float64, bool) {
	text, isText := n.value.(string)
	if !isText {
		return t.numberAt(key, n, least, most)
	}
	written, per, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if short, ok := map[string]string{"second": "s", "sec": "s", "minute": "min", "hour": "h", "hr": "h", "day": "d"}[per]; ok {
		per = short
	}
	if per != "" && (per[0] < '0' || per[0] > '9') {
		per = "1" + per
	}
	count, err := strconv.ParseFloat(written, 64)
	length, ok := ParseDuration(per)
	if err != nil || !ok || length <= 0 {
		t.wrongType(key, n, `a number of requests a second, or a count and a time, such as "30/h" or "2/min"`)
		return 0, false
	}
	rate := count / length.Seconds()
	if !(rate >= least && rate <= most) {
		t.faultAt(n.place, "%s must be from %s to %s a second, and %q is %.3g", key, numberText(least), numberText(most), text, rate)
		return 0, false
	}
	return rate, true
}
