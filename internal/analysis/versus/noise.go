package versus

import (
	"math"
	"slices"
)

// Noise is how much a cost, or a gap between costs, varies by chance.
// The zero value means that it is not known, and then nothing is decided.
type Noise struct {
	Variance float64
	// Freedom is the degrees of freedom behind the estimate. Few make every interval wide.
	Freedom float64
}

// Usual is the noise of one run on an ordinary board, 3 %, with the weight of two repeats.
// Pool it with what was measured where a choice must be made before any run has been repeated.
// Never use it for a pass: it is a guess.
var Usual = Noise{Variance: 0.03 * 0.03, Freedom: 2}

// leastVariance keeps values that happen to be equal, as those of a coarse
// sensor are, from making an interval of no width. It is (0.01 %)².
const leastVariance = 1e-8

// Known reports whether there is an estimate.
func (n Noise) Known() bool { return n.Freedom > 0 }

// Deviation is the standard deviation.
func (n Noise) Deviation() float64 { return math.Sqrt(n.Variance) }

// Residual is the noise of one run, from a sum of squared residuals that has so many degrees of freedom.
func Residual(squares, freedom float64) Noise {
	if freedom <= 0 {
		return Noise{}
	}
	return Noise{max(squares/freedom, leastVariance), freedom}
}

// Spread is the noise of one run, from the costs of repeats. Each set holds the repeats of one set-up.
func Spread(sets ...[]float64) Noise {
	var squares, freedom float64
	for _, costs := range sets {
		centre := Mean(costs)
		for _, cost := range costs {
			squares += float64((cost - centre) * (cost - centre))
		}
		freedom += float64(max(len(costs)-1, 0))
	}
	return Residual(squares, freedom)
}

// Pooled joins two estimates of the same noise, each by its weight.
func (n Noise) Pooled(other Noise) Noise {
	return Residual(float64(n.Variance*n.Freedom)+float64(other.Variance*other.Freedom), n.Freedom+other.Freedom)
}

// Between is the noise of the gap between the means of a and of b runs, when n is that of one run.
func (n Noise) Between(a, b int) Noise {
	return Noise{n.Variance * (1/float64(a) + 1/float64(b)), n.Freedom}
}

// Plus is the noise of a sum or a difference of two independent costs, by Welch and Satterthwaite.
func (n Noise) Plus(other Noise) Noise {
	if !n.Known() || !other.Known() {
		return Noise{}
	}
	a, b := max(n.Variance, leastVariance), max(other.Variance, leastVariance)
	return Noise{a + b, (a + b) * (a + b) / (a*a/n.Freedom + b*b/other.Freedom)}
}

// Runs is the gap between two set-ups, from the cost of each of their runs. The
// spread of repeats holds every kind of noise, so one run a side leaves it unknown.
func Runs(a, b []float64) Gap {
	if len(a) == 0 || len(b) == 0 {
		return Gap{Size: math.NaN()}
	}
	return Gap{Mean(a) - Mean(b), Spread(a, b).Between(len(a), len(b))}
}

// Mean is NaN for no values. It adds them in rising order, so that their order cannot change its last digit.
func Mean(values []float64) float64 {
	var sum float64
	for _, value := range slices.Sorted(slices.Values(values)) {
		sum += value
	}
	return sum / float64(len(values))
}
