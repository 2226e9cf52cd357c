package compare

import "math"

// studentCritical is the t at which Student's distribution with df degrees of
// freedom leaves alpha in its two tails together.
func studentCritical(alpha, df float64) float64 {
	// The tails hold I_x(df/2, 1/2) at x = df/(df+t²), which rises with x.
	low, high := 0.0, 1.0
	for range 100 {
		if x := (low + high) / 2; incompleteBeta(x, df/2, 0.5) < alpha {
			low = x
		} else {
			high = x
		}
	}
	return math.Sqrt(df * (1 - high) / high)
}

// incompleteBeta is the regularized I_x(a, b), by its hypergeometric series.
func incompleteBeta(x, a, b float64) float64 {
	if x <= 0 {
		return 0
	}
	if x > (a+1)/(a+b+2) { // the series converges quickly only below this
		return 1 - incompleteBeta(1-x, b, a)
	}
	sum := 1.0
	for n, term := 0.0, 1.0; term > 1e-15*sum; n++ {
		term *= x * (a + b + n) / (a + 1 + n)
		sum += term
	}
	logA, _ := math.Lgamma(a)
	logB, _ := math.Lgamma(b)
	logAB, _ := math.Lgamma(a + b)
	return sum / a * math.Exp(logAB-logA-logB+a*math.Log(x)+b*math.Log1p(-x))
}
