package growth

import "math"

// vector has one number for each floor. Those beyond the last floor are 0.
type vector [sliceCount]float64

func dot(a, b *vector) (sum float64) {
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}

// subtract takes a multiple of b from a.
func subtract(a *vector, times float64, b *vector) {
	for i := range a {
		a[i] -= float64(times * b[i])
	}
}

// mostColumns has room for a level, the steps, a curve and a slope.
const mostColumns = mostSteps + 3

// solution is a least-squares fit.
type solution struct {
	weights   [mostColumns]float64
	residuals vector
	// lastAlone is the sum of squares of the part of the last column that the others cannot explain.
	// The variance of its weight is that of the noise divided by this.
	lastAlone float64
}

// regress explains y by the columns, which it changes. A column that adds nothing to those before it gets the weight 0.
func regress(y vector, columns []vector) (s solution) {
	var sizes [mostColumns]float64
	var overlaps [mostColumns][mostColumns]float64
	for c := range columns {
		whole := dot(&columns[c], &columns[c])
		for earlier := range c {
			if sizes[earlier] > 0 {
				overlaps[earlier][c] = dot(&columns[c], &columns[earlier]) / sizes[earlier]
				subtract(&columns[c], overlaps[earlier][c], &columns[earlier])
			}
		}
		if size := dot(&columns[c], &columns[c]); size > 1e-12*whole {
			sizes[c], s.weights[c] = size, dot(&y, &columns[c])/size
			subtract(&y, s.weights[c], &columns[c])
		}
	}
	for c := len(columns) - 1; c >= 0; c-- {
		for earlier := range c {
			s.weights[earlier] -= float64(overlaps[earlier][c] * s.weights[c])
		}
	}
	s.residuals, s.lastAlone = y, sizes[len(columns)-1]
	return s
}

// likeness is the correlation of each residual with the next.
func likeness(residuals *vector) float64 {
	var shifted vector
	copy(shifted[:], residuals[1:])
	if size := dot(residuals, residuals); size > 0 {
		return dot(residuals, &shifted) / size
	}
	return 0
}

// whiten takes from each of the first n numbers what the one before it foretells, if neighbours have this
// correlation. Noise is then independent, as least squares needs it to be. This is the method of Prais and Winsten.
func whiten(v vector, n int, correlation float64) vector {
	for i := n - 1; i > 0; i-- {
		v[i] -= float64(correlation * v[i-1])
	}
	v[0] *= math.Sqrt(1 - float64(correlation*correlation))
	return v
}

// exp is close to math.Exp, whose last digits depend on the processor.
func exp(x float64) float64 {
	y := 1 + float64(x/4096)
	for range 12 {
		y = float64(y * y)
	}
	return y
}

// log is close to math.Log, for the same reason.
func log(x float64) float64 {
	for range 12 {
		x = math.Sqrt(x)
	}
	return float64((x - 1) * 4096)
}

// student widens a quantile z of the normal distribution to that of Student's t, by the series of Cornish and Fisher.
func student(z float64, freedom int) float64 {
	polynomial := func(x float64, weights ...float64) (sum float64) {
		for _, weight := range weights {
			sum = float64(sum*x) + weight
		}
		return sum
	}
	square := float64(z * z)
	return float64(z * polynomial(1/float64(freedom), polynomial(square, 79, 776, 1482, -1920, -945)/92160,
		polynomial(square, 3, 19, 17, -15)/384, polynomial(square, 5, 16, 3)/96, float64(polynomial(square, 1, 1)/4), 1))
}
