package search

import (
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullRestLastsUntilTheBoxHasStoppedCooling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		// A sealed box, 30 °C above its room, that takes an hour to lose two thirds of that.
		celsius := func() float64 { return 40 + 30*math.Exp(-time.Since(began).Hours()) }
		if !settle(t.Context(), 30*time.Minute, celsius) || celsius() > 43 || time.Since(began) > 3*time.Hour {
			t.Errorf("it ends at %.1f °C, after %v", celsius(), time.Since(began))
		}
	})
}
