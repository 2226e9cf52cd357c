package versus

import "math"

// ShareBounds returns the least and the most that a share may truly be, when it was seen
// among n independent cases. It is Wilson's interval, which also holds for a share of 0 or 1.
// See [Gap.Interval] for questions.
func ShareBounds(share float64, n, questions int) (least, most float64) {
	if n == 0 {
		return 0, 1
	}
	z := math.Sqrt2 * math.Erfcinv(Risk/float64(max(questions, 1)))
	weight := z * z / float64(n)
	centre := (share + weight/2) / (1 + weight)
	reach := math.Sqrt(weight*share*(1-share)+weight*weight/4) / (1 + weight)
	return max(centre-reach, 0), min(centre+reach, 1)
}
