package ops

import (
	"unsafe"

	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// Episodes is one element of a value in the layout [Agents]: a number for each episode, and each network.
type Episodes = kernel.Episodes

// AgentSamples is the [Target.Samples] of the layout [Agents].
const AgentSamples = kernel.Group * Lanes

// Spare is the number of elements after the values of a buffer in [Agents]. A kernel may overwrite them, even those
// of an input.
const Spare = kernel.RowBlock - 1

// Lanewise is a pass in [Agents] whose node has parameters, of which it keeps other values for each lane.
// A constant that is no [Param] must be the same for all lanes.
type Lanewise interface {
	Pass
	// LoadLane takes the present values into a lane. The wirings must be those that the pass was bound with.
	LoadLane(lane int)
}

// Stateful is the pass of a kernel that [Kernel.KeepsState].
type Stateful interface {
	Pass
	// Rest sets the state to zeros.
	Rest()
	// Input returns where the next step takes its first input from, and Step returns where it has left its first
	// output. They let a caller do without the copies that Forward makes.
	Input() []Episodes
	Step() []Episodes
	// Activity returns the magnitudes of some neurons, summed over them and over the steps since the last rest.
	Activity() (sums *Episodes, neurons int)
}

// Episodes returns the values of a buffer in [Agents]. The [Spare] elements are within their capacity.
func (b Buffer) Episodes() []Episodes {
	n := len(b.Values()) / AgentSamples
	floats := b.Values()[:(n+Spare)*AgentSamples]
	return unsafe.Slice((*Episodes)(unsafe.Pointer(&floats[0])), n+Spare)[:n]
}

// An entry of a matrix has the place of its source, and the place of its value in a list.
type entry struct{ source, value int }

// A laneProduct is a sparse matrix with other weights in each lane. It keeps its results within ±[kernel.Cap].
type laneProduct struct {
	*kernel.Population
	weights []vector
	// values has for each of the weights its place in the list of values, or one past the last for a zero.
	values []int32
	// bias is that of all lanes.
	bias []float32
}

// newLaneProduct returns the product for a list of so many values. The sources of a row must ascend by their rank,
// which is the order that they are summed in.
func newLaneProduct(rows [][]entry, rank []int, values int) laneProduct {
	sources := lists.Map(rows, func(row []entry) []int { return lists.Map(row, func(e entry) int { return e.source }) })
	population, edges := kernel.NewPopulation(sources, rank)
	p := laneProduct{
		Population: population, weights: make([]vector, len(edges)), bias: make([]float32, population.Rows()),
	}
	p.values = lists.Map(edges, func(e [2]int) int32 {
		if e[0] < 0 {
			return int32(values)
		}
		return int32(rows[e[0]][e[1]].value)
	})
	return p
}

func (p *laneProduct) load(lane int, values []float32) {
	weights := p.weights[:len(p.values)]
	for i, place := range p.values {
		if uint(place) < uint(len(values)) {
			weights[i][uint(lane)%Lanes] = values[place]
		}
	}
}

// mul sets y to the product, from a floor up, and adds it to some sums. It may overwrite [Spare] elements after y.
func (p *laneProduct) mul(y, x []Episodes, floor float32, sums *Episodes) {
	p.Mul(y[:p.Rows()], x, p.weights, p.bias, floor, sums)
}

// isParam reports whether a value, which may be nil, is a parameter.
func isParam(v *Value) bool { return v != nil && isA[Param](v.Constant) }

// ones returns the element that makes a bias one more weight.
func ones() (e Episodes) {
	floats := kernel.Floats(e[:])
	for i := range floats {
		floats[i] = 1
	}
	return e
}

func addEpisodes(sum, x *Episodes) {
	kernel.Add(kernel.Floats(sum[:]), kernel.Floats(sum[:]), kernel.Floats(x[:]))
}

// ForAgents returns the target of the layout [Agents].
func ForAgents() Target {
	return Target{Layout: Agents, Samples: AgentSamples, Frames: 1, products: agentProducts{}}
}

type agentProducts struct{}

// kernel takes a node of a [Linear] or a [Recur].
func (agentProducts) kernel(n *Node) *Kernel {
	if op, ok := n.Op.(Recur); ok {
		return op.filledFor(n).agentsKernel(n)
	}
	return n.Op.(Linear).inAgents(n)
}
