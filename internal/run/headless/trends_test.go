package headless

import (
	"testing"
	"time"
)

func TestTrendsCoverTheWholeRunAndThenItsLastHalfHour(t *testing.T) {
	var book trendBook
	for second := range 10 * 3600 {
		book.add(time.Duration(second)*time.Second, [3]*float64{nil, new(float64(second)), nil})
		switch got := book.trends(); second {
		case 119:
			if got.StepS != 2 || len(got.Watts) != 60 || *got.Watts[0] != 0.5 || *got.Watts[59] != 118.5 || got.TTFTMS[0] != nil {
				t.Errorf("after two minutes: %+v", got)
			}
		case 10*3600 - 1:
			if got.StepS != 32 || len(got.Watts) != 60 || *got.Watts[0] != 36000-60*32+15.5 || *got.Watts[59] != 36000-16.5 {
				t.Errorf("after ten hours: %+v", got)
			}
		}
	}
}
