package pruning

// Traits are what the code around a strategy has to know of it. The zero value suits most.
type Traits struct {
	// StartsSparse says that the network is to be built at its budget.
	StartsSparse bool
	// NeedsBudget says that the strategy does nothing without one.
	NeedsBudget bool
	// NeedsTraining says that it cannot prune a trained network at once.
	NeedsTraining bool
	// OwnSpread says that it decides each layer's share by itself.
	OwnSpread bool
	// SingleEdges says that it cannot choose edges in a [Block].
	SingleEdges bool
	// NoFloor says that it is defined by a plain ranking of all edges, even if that starves a layer.
	NoFloor bool
	// Drifts says that it may rise a little above the budget once it has reached that.
	Drifts bool
	// Layerwise says that each layer is to be pruned on what it gets from the pruned ones before it.
	Layerwise bool
}

// A Describer is a [Strategy] that has traits. A type that embeds one has its traits too.
type Describer interface{ Traits() Traits }

// TraitsOf returns those of a strategy, which may be nil. An [Observer] or a [Learner] needs training.
func TraitsOf(s Strategy) (t Traits) {
	if d, ok := s.(Describer); ok {
		t = d.Traits()
	}
	_, hasBudget := s.(Budgeter)
	t.NeedsTraining, t.NeedsBudget = t.NeedsTraining || UsesEachStep(s), t.NeedsBudget && !hasBudget
	t.OwnSpread = t.OwnSpread || hasBudget
	return t
}

// UsesEachStep reports whether a strategy takes part in each step of gradient descent.
func UsesEachStep(s Strategy) bool {
	_, observes := s.(Observer)
	_, learns := s.(Learner)
	return observes || learns
}
