package pruning

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/seed"
	"github.com/coppice-ml/coppice/train"
)

// A MaskConfig says what [Masks] prune, and how.
type MaskConfig struct {
	Pruner *Pruner
	// Solver takes the steps. With one of package train, a regrown weight starts
	// without moments and a plan can restart them. Gorgonia's solvers hide theirs,
	// which then only fade while a weight is masked.
	Solver gorgonia.Solver
	// Weights are float32 nodes, in the order in which a signal meets them: matrices
	// shaped [inputs, outputs], and filters shaped [outputs, inputs, height, width].
	Weights gorgonia.Nodes
	// Biases, and any other nodes, are not pruned. They are rewound with the weights.
	Biases gorgonia.Nodes
	// Epochs and StepsPerEpoch give the length of the run, which schedules need.
	Epochs, StepsPerEpoch int
	Seed                  uint64
}

// Masks prune the ordinary weight nodes of any Gorgonia graph, by keeping pruned
// weights at zero. They are a gorgonia.Solver that wraps yours.
//
// This saves no time and no memory: the graph still computes with every weight.
type Masks struct {
	config MaskConfig
	step   int
	nodes  *maskedNodes
	// model has the nodes of the last step. Their loaded moments wait for the next.
	model  []gorgonia.ValueGrad
	loaded []train.Moments
}

// NewMasks returns masks that start with every weight.
func NewMasks(config MaskConfig) (*Masks, error) {
	if config.Pruner == nil || config.Solver == nil || len(config.Weights) == 0 {
		return nil, errors.New("masks want a pruner, a solver and at least one weight node")
	}
	if min(config.Epochs, config.StepsPerEpoch) < 1 {
		return nil, fmt.Errorf("there are %d epochs of %d steps, want at least 1 of each", config.Epochs, config.StepsPerEpoch)
	}
	nodes, err := newMaskedNodes(config)
	if err != nil {
		return nil, err
	}
	return &Masks{config: config, nodes: nodes}, config.Pruner.beginOutsideFit(nodes.circuit())
}

// Step implements gorgonia.Solver; call it after each run of the machine. It
// carries out the strategy's plan if one is due, and lets the solver step.
func (m *Masks) Step(model []gorgonia.ValueGrad) error {
	m.model = append(m.model[:0], model...)
	if err := m.restoreMoments(); err != nil {
		return err
	}
	if err := m.act(); err != nil {
		return err
	}
	gradients := m.nodes.gradients
	if m.step+1 == m.config.Epochs*m.config.StepsPerEpoch {
		gradients = lists.Map(gradients, slices.Clone) // the last plan comes after the solver has cleared them
	}
	err := m.nodes.observed(m.config.Pruner, func() error {
		m.nodes.mask(m.nodes.gradients)
		return m.config.Solver.Step(model)
	})
	if err != nil {
		return err
	}
	m.nodes.mask(m.nodes.memory)
	m.step++
	if m.clock().Step == m.clock().Steps {
		m.nodes.gradients = gradients
		return m.propose()
	}
	return nil
}

func (m *Masks) clock() Clock {
	return Clock{m.step, m.config.Epochs * m.config.StepsPerEpoch, m.config.StepsPerEpoch}
}

func (m *Masks) act() error {
	if err := m.nodes.read(); err != nil || m.clock().Done() {
		return err
	}
	return m.propose()
}

func (m *Masks) propose() error {
	_, err := m.config.Pruner.act(m.nodes, m.clock(), func() *rand.Rand { return seed.Stream(m.config.Seed, "pruning", m.step) })
	return err
}

// Circuit returns a copy of the weights that are left, with a layer for each node.
// A filter's sources are its inputs × height × width.
func (m *Masks) Circuit() *graph.Circuit { return m.nodes.circuit() }
