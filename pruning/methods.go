package pruning

import (
	"github.com/coppice-ml/coppice/method"
)

// This file has the built-in strategies by their names, with their settings.

// Methods returns the makers of the built-in strategies, as in Methods().Make("rigl", "every=50").
// A [Lottery] and a [Pattern] have no constants but their fields.
func Methods() method.Makers[Strategy] {
	inStages := func(score func(*method.Settings) Score) method.Maker[Strategy] {
		return func(s *method.Settings) Strategy { return Prune{When: InStages(s), Score: score(s)} }
	}
	once := func(share float64, rounds int, score func(*method.Settings) Score) method.Maker[Strategy] {
		return func(s *method.Settings) Strategy {
			help := "the equal ratios in which it goes the way, with new scores for each"
			return Prune{When: Once(s, share), Score: score(s), Rounds: s.Int("rounds", rounds, method.Between(1, 1e4), help)}
		}
	}
	fixed := func(score Score) func(*method.Settings) Score {
		return func(*method.Settings) Score { return score }
	}
	return method.Makers[Strategy]{
		"gradual":  inStages(fixed(Magnitude)),
		"lamp":     inStages(fixed(RelativeMagnitude)),
		"obd":      inStages(func(s *method.Settings) Score { return saliency(examined(s)) }),
		"movement": func(s *method.Settings) Strategy { return Movement{When: InStages(s)} },
		"neurons":  func(s *method.Settings) Strategy { return Neurons{When: InStages(s)} },

		"one-shot": func(s *method.Settings) Strategy { return Prune{When: Once(s, 0.5)} },
		"wanda": func(s *method.Settings) Strategy {
			return Prune{When: Once(s, 0.5), Score: PerNeuron(signal(examined(s)))}
		},
		"sparsegpt": func(s *method.Settings) Strategy { return newSparseGPT(s) },

		"random":         func(s *method.Settings) Strategy { return Prune{When: Once(s, 0), Score: Chance} },
		"snip":           once(0, 1, snipScore),
		"iterative-snip": once(0, 100, snipScore),
		"synflow":        once(0, 100, fixed(Flow)),
		"grasp": once(0, 1, func(s *method.Settings) Score {
			return gradientFlow(examined(s), s.Float("temperature", graspTemperature, method.Above(0), "what the logits are divided by"))
		}),

		"set":       func(s *method.Settings) Strategy { return newSET(s) },
		"rigl":      func(s *method.Settings) Strategy { return newRigL(s) },
		"ac-dc":     func(s *method.Settings) Strategy { return newACDC(s) },
		"str":       func(s *method.Settings) Strategy { return newSTR(s) },
		"sparse-vd": func(s *method.Settings) Strategy { return newSparseVD(s) },

		"iterative":          func(*method.Settings) Strategy { return Iterative{} },
		"iterative-feedback": func(*method.Settings) Strategy { return Feedback{} },
		"bio": func(s *method.Settings) Strategy {
			return Bio{Mean: s.Float("mean", bioMean, method.Above(0), "the mean number of edges that go and that grow in an epoch")}
		},
	}
}

// InStages asks for the settings of a [Cubic] schedule, which by default is that of [Gradual].
func InStages(s *method.Settings) Schedule {
	from, to := span(s, 0.1, 0.6)
	return Cubic(from, to, s.Int("stages", 50, method.AtLeast(1), "about how many times it prunes"))
}

// span asks for the part of a run in which a strategy prunes.
func span(s *method.Settings, usualFrom, usualTo float64) (from, to float64) {
	from = s.Float("from", usualFrom, method.Share(), "the share of the run after which pruning begins")
	to = s.Float("to", usualTo, method.Share(), "the share of the run after which the budget is met")
	s.Require(from <= to, "from is %v and to is %v, want them in that order", from, to)
	return from, to
}

// Once asks for the setting of the schedule [At], which has some default.
func Once(s *method.Settings, share float64) Schedule {
	return At(s.Float("at", share, method.Share(), "the share of the run after which it prunes"))
}

func examined(s *method.Settings) int {
	return s.Int("samples", 0, method.AtLeast(0), "the samples that it looks at; 0 is 256, or 64 with positions or tokens")
}

func snipScore(s *method.Settings) Score {
	return sensitivity(s.Int("samples", 0, method.AtLeast(0), "the samples that it looks at; 0 is one batch"))
}
