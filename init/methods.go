package initializer

import "github.com/coppice-ml/coppice/method"

// Methods returns the makers of the built-in initializers that need no more than numbers, as in
// Methods().Make("orthogonal", "gain=2").
func Methods() method.Makers[Initializer] {
	gain := func(s *method.Settings) float64 {
		return s.Float("gain", 1, method.Above(0), "a factor on all weights")
	}
	return method.Makers[Initializer]{
		"standard": func(s *method.Settings) Initializer {
			const help = "the deviation of recurrent weights, times the root of the mean in-degree"
			return Standard{Gain: gain(s), Recurrent: s.Float("recurrent", recurrentGain, method.Above(0), help)}
		},
		"glorot":  func(s *method.Settings) Initializer { return Glorot{gain(s)} },
		"he":      func(s *method.Settings) Initializer { return He{gain(s)} },
		"pytorch": func(s *method.Settings) Initializer { return PyTorch{gain(s)} },
		"orthogonal": func(s *method.Settings) Initializer {
			return Orthogonal{
				Gain:   s.Float("gain", 0, method.AtLeast(0), "the length of a neuron's weights; 0 is that of its activation"),
				Sweeps: s.Int("sweeps", usualSweeps, method.Between(1, 1e4), "how often the angles in a sparse wiring are improved"),
			}
		},
		"lsuv": func(s *method.Settings) Initializer {
			return LSUV{
				Samples:  s.Int("samples", 0, method.AtLeast(0), "the samples that it looks at; 0 is 256, or 64 with positions or tokens"),
				Variance: s.Float("variance", 1, method.Above(0), "the variance that each layer's sums get"),
			}
		},
		"irnn": func(s *method.Settings) Initializer {
			return IRNN{s.Float("gain", 1, method.Above(0), "the weight of each loop")}
		},
		"dense-diversity":  DenseDiversity().ask,
		"sparse-diversity": SparseDiversity().ask,
	}
}

func (d Diversity) ask(s *method.Settings) Initializer {
	degree := func(which string, d Degree) Degree {
		return Degree{
			s.Float(which+"-mean", d.Mean, method.AtLeast(0), "the mean in-degree of the "+which+" kind of neuron"),
			s.Float(which+"-deviation", d.Deviation, method.AtLeast(0), "the deviation of that in-degree"),
		}
	}
	share := s.Float("share", d.Share, method.Share(), "the share of the neurons that are of the first kind")
	return Diversity{share, degree("first", d.First), degree("second", d.Second)}
}
