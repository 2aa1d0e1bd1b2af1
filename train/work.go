package train

import (
	"slices"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// A meter counts the multiply-adds of training steps.
type meter struct {
	wirings []*graph.Wiring
	each    float64 // for one sample or frame, with those wirings
}

// passes is what a step takes in predictions: one forward, and two for the gradients of the values and of the weights.
const passes = 3

// count returns those of a step on a batch.
func (m *meter) count(net *layers.Network, b batch) float64 {
	if wirings := lists.Map(net.Synapses(), (*layers.Synapses).Wiring); !slices.Equal(wirings, m.wirings) {
		size := net.Circuit().Size()
		m.wirings, m.each = wirings, float64(size.MultiplyAdds+size.Unbudgeted)
	}
	frames := len(b.rows)
	if b.set.IsSequences() {
		frames = lists.Sum(b.rows, func(row int) int { return b.set.Extent(row).Steps })
	}
	return passes * m.each * float64(frames)
}
