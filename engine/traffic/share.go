package traffic

import "math"

// share is so many of a total, such as the failed of all requests.
type share struct {
	Some float64 `json:"some"`
	Of   float64 `json:"of"`
}

func (s share) value() float64 {
	if s.Of == 0 {
		return 0
	}
	return s.Some / s.Of
}

// excess says how surely a share exceeds an earlier one by more than a margin, in standard deviations. It is negative
// when it falls short of that. It is the signed root of the likelihood ratio, which holds for a handful of errors too.
func (s share) excess(earlier share, margin float64) float64 {
	if s.Of == 0 || earlier.Of == 0 {
		return 0
	}
	allowed := share{min(earlier.Of, earlier.Some+margin*earlier.Of), earlier.Of}
	pooled := (s.Some + allowed.Some) / (s.Of + allowed.Of)
	deviance := 2 * (s.surprise(pooled) + allowed.surprise(pooled))
	return math.Copysign(math.Sqrt(max(0, deviance)), s.value()-allowed.value())
}

// surprise is how much likelier the counts are under their own share than under another, as a logarithm.
func (s share) surprise(other float64) float64 {
	term := func(count, expected float64) float64 {
		if count == 0 {
			return 0
		}
		return count * math.Log(count/expected)
	}
	return term(s.Some, other*s.Of) + term(s.Of-s.Some, (1-other)*s.Of)
}
