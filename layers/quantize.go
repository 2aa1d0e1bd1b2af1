package layers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// ErrQuantized is the error for training, pruning or exporting a network from [Network.Quantize].
var ErrQuantized = plan.ErrQuantized

// IsQuantized reports whether the layer's product works in integers.
func (s *Synapses) IsQuantized() bool { return s.sparse.Quantizer != nil }

func (p *Param) isQuantized() bool { return p.synapses != nil && p.synapses.IsQuantized() }

// IsQuantized reports whether the network is from [Network.Quantize].
func (n *Network) IsQuantized() bool { return slices.ContainsFunc(n.synapses, (*Synapses).IsQuantized) }

// calibrationElements bounds the features that Quantize looks at, which are still those of 256 samples or more.
const calibrationElements = 1 << 23

// Quantize returns a copy of the network whose products work in integers of 8 bits. It serves faster, and its results
// are a little less exact. The samples, which need no targets, show the range of what each product takes.
// Values beyond that are later cut off.
//
// Depthwise convolutions, recurrent layers and what runs for each frame of a sequence stay in floats.
// The copy predicts and is scored, but can no longer be trained, pruned or exported.
func (n *Network) Quantize(ctx context.Context, set *samples.Set) (*Network, error) {
	if n.IsQuantized() {
		return nil, ErrQuantized
	}
	content, err := n.MarshalBinary()
	if err != nil {
		return nil, err
	}
	own, err := Unmarshal(content)
	if err != nil {
		return nil, err
	}
	own.Threads = n.Threads
	ranges, err := own.watchProducts(ctx, set)
	if err != nil {
		return nil, err
	}
	for s, r := range ranges {
		if s.sparse.Quantizer, err = r.quantizer(); err != nil {
			return nil, fmt.Errorf("layer %q: %w", s.name, err)
		}
	}
	if content, err = own.MarshalBinary(); err != nil { // which rounds the weights
		return nil, err
	}
	if own, err = Unmarshal(content); err == nil {
		own.Threads = n.Threads
	}
	return own, err
}

// watchProducts runs some of a set, and returns the ranges of what each layer takes that can be quantized.
func (n *Network) watchProducts(ctx context.Context, set *samples.Set) (map[*Synapses]*ranges, error) {
	if err := n.takes(set); err != nil {
		return nil, err
	}
	b, err := n.build()
	if err != nil {
		return nil, err
	}
	all := rangesOf(b.Graph)
	if len(all) == 0 {
		return nil, errors.New("no layer would gain by integers: want a feed-forward product or a convolution, outside any sequence")
	}
	g, err := plan.Apply(b.Graph, func(e *plan.Editor, node *ops.Node) *ops.Value {
		_, run, ok := ops.QuantizedChannels(node)
		if !ok || all[matrixOf(node)] == nil {
			return nil
		}
		x := e.Add(watch{all[matrixOf(node)], run}, node.In[0])
		return e.Add(node.Op, append([]*ops.Value{x}, node.In[1:]...)...)
	})
	if err != nil {
		return nil, err
	}
	count := min(set.Len(), max(256, calibrationElements/n.Inputs()))
	if set, err = set.Subset(lists.Map(lists.Indices(count), func(i int) int { return i * set.Len() / count })); err != nil {
		return nil, err
	}
	s := n.signature()
	return all, n.shareTiles(ctx, &built{Graph: g}, kernel.Tiles(count), feedOf(g, set), func(p *predictor, t int) error {
		p.targets = nil // since the set's need not fit
		return p.eachChunk(set, t, func() { p.center(s) }, func() {})
	})
}

func matrixOf(product *ops.Node) *Synapses {
	if p := paramOf(product.In[ops.Weights]); p != nil {
		return p.synapses
	}
	return nil
}

// rangesOf returns empty ones for the layers of which each product can be quantized, and in the same way.
func rangesOf(g *ops.Graph) map[*Synapses]*ranges {
	all, isUnfit := map[*Synapses]*ranges{}, map[*Synapses]bool{nil: true}
	for _, node := range g.Nodes {
		_, isLinear := node.Op.(ops.Linear)
		if _, isConv := node.Op.(ops.Conv); !isLinear && !isConv {
			continue
		}
		s := matrixOf(node)
		channels, _, ok := ops.QuantizedChannels(node)
		isUnfit[s] = isUnfit[s] || !ok || all[s] != nil && len(all[s].lows) != channels
		all[s] = &ranges{product: node, lows: make([]float32, channels), highs: make([]float32, channels)}
	}
	for s := range all {
		if isUnfit[s] {
			delete(all, s)
		}
	}
	return all
}

// ranges have the least and the greatest value of each channel that a product has taken, with 0 between them.
type ranges struct {
	sync.Mutex
	product     *ops.Node
	lows, highs []float32
}

// quantizer gives each channel the geometric mean of its own range and that of all. A small channel so gets finer
// levels, and still has room for values that the samples did not show (Xiao et al. 2023).
func (r *ranges) quantizer() (*ops.Quantizer, error) {
	if all := slices.Concat(r.lows, r.highs); check.NonFinite(all) >= 0 {
		return nil, fmt.Errorf("it takes the value %v, want finite ones", all[check.NonFinite(all)])
	}
	const leastShare, leastRange = 1.0 / 256, 1e-20
	widened := func(own []float32, most float32) []float32 {
		return lists.Map(own, func(v float32) float32 {
			if most == 0 {
				return 0
			}
			return most * float32(math.Sqrt(max(float64(v/most), leastShare)))
		})
	}
	return ops.NewQuantizer(r.product, widened(r.lows, slices.Min(r.lows)), widened(r.highs, max(slices.Max(r.highs), leastRange))), nil
}

// watch passes its input on, and notes its ranges. Each channel has a run of so many elements.
type watch struct {
	ranges *ranges
	run    int
}

func (watch) Infer(in []ops.Type) ([]ops.Type, error) { return in, nil }

func (w watch) Eval(out, in []ops.Tensor) {
	copy(out[0].Floats, in[0].Floats)
	r, channel := w.ranges, 0
	r.Lock()
	defer r.Unlock()
	for values := range slices.Chunk(in[0].Floats, w.run) {
		low, high := r.lows[channel], r.highs[channel]
		for _, v := range values {
			if isInside := low <= v && v <= high; !isInside { // which is seldom, and min and max are slow
				low, high = min(low, v), max(high, v)
			}
		}
		r.lows[channel], r.highs[channel] = low, high
		channel = (channel + 1) % len(r.lows)
	}
}
