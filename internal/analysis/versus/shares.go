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
	centre := (share + float64(weight/2)) / (1 + weight)
	reach := math.Sqrt(float64(weight*share*(1-share))+float64(weight*weight/4)) / (1 + weight)
	return max(centre-reach, 0), min(centre+reach, 1)
}

// Prompts is the gap between the answers of two set-ups to the same prompts. Each
// difference is A's cost less B's for one distinct prompt. Asking a prompt again
// gives much the same answer, so it is the number of prompts that is the evidence.
//
// A few prompts can all come out equal by luck. So the noise is reckoned as if two
// more had differed by the size of a surprise, one each way, as in Agresti and Min's
// interval. For a check that passes or fails, a surprise is the whole scale: 1.
func Prompts(differences []float64, surprise float64) Gap {
	n := float64(len(differences))
	gap := Gap{Size: Mean(differences)}
	if n > 0 {
		squares := float64(Spread(differences).Variance*(n-1)) + float64(2*surprise*surprise)
		gap.Noise = Noise{max(squares/(n*n), leastVariance), n + 1}
	}
	return gap
}
