package graphfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/limit"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// The values of Options.Synapses.
const (
	chemical    = "chemical"
	electrical  = "electrical"
	allSynapses = "all"
)

// MaxNeurons is the most that a wiring file may have.
const MaxNeurons = limit.Neurons

var errNesting = fmt.Errorf("the nesting is deeper than %d, want less", limit.Nesting)

// A collector gathers the neurons and connections that a format's reader finds.
type collector struct {
	Summary
	path    string
	options Options
	kinds   column.Kinds // of Options.ColumnKinds

	names, groups []string
	numbers       map[string]int32 // by each spelling
	folded        map[string]int32 // by what twins have in common, if they are merged
	// twins says what becomes of those in an edge list: as in the options, or as the kinds of its columns say.
	twins string
	// ordered says that the file lists its neurons, so their order is to be kept.
	ordered bool
	// matrixRows says which ends the rows are, if the file is a matrix.
	matrixRows string
	// nodes has the attributes of such listed neurons.
	nodes *nodeTable

	edges, gaps connections // the latter only with Options.GapsApart
	weightSum   float64     // of an edge list
	zeros       int         // the connections of weight 0, which are no edges
	canceled    int         // the edges whose repeats sum to 0
	unsigned    int         // the records that state neither sign
	uneven      int         // the couplings that are listed both ways, with different weights
	weighted    bool
	unweighted  bool // an edge with attributes had no weight
	typed       bool // the file tells chemical from electrical synapses
	onlyGaps    bool // all that it lists are electrical
	mixed       bool // electrical synapses are among the edges

	// released has the synapses of each source that an edge list names each transmitter for.
	released map[release]float64
	// stated has the sign that an edge list gives each source's edges, or 0 if it gives them both.
	stated map[int32]int8
	// signless has the source and the target of each record without a sign, if the file hasSigns.
	hasSigns bool
	signless [][2]int32
	// headings are those of the edge list and of the tables of neurons.
	headings []string
	// joined are those of the latter alone.
	joined []string
	// declared has the names in kinds that are among those.
	declared map[string]bool
	// doubts are about the spellings of labels, by heading.
	doubts map[string]error
}

type connections struct{ oneWay, bothWays []connection }

type connection struct {
	source, target int32
	weight         float64
}

func newCollector(path string, options Options, kinds column.Kinds) *collector {
	return &collector{
		path: path, options: options, kinds: kinds, numbers: map[string]int32{}, folded: map[string]int32{},
		released: map[release]float64{}, stated: map[int32]int8{},
		declared: map[string]bool{}, doubts: map[string]error{},
	}
}

func (c *collector) note(format string, args ...any) {
	c.Notes = append(c.Notes, fmt.Sprintf(format, args...))
}

// neuron returns the number of a named neuron, which it adds if it is new.
func (c *collector) neuron(name string) int32 {
	if n, ok := c.numbers[name]; ok {
		return n
	}
	name = strings.Clone(name) // or it would keep its whole line alive
	n := int32(len(c.names))
	if c.twins == merged && !c.ordered {
		if first, isTwin := c.folded[notation.Fold(name)]; isTwin {
			c.numbers[name] = first
			return first
		}
		c.folded[notation.Fold(name)] = n
	}
	c.numbers[name], c.names, c.groups = n, append(c.names, name), append(c.groups, "")
	return n
}

func (c *collector) wants(synapses string) bool {
	return c.options.Synapses == allSynapses || c.options.Synapses == synapses
}

func (c *collector) countType(name string) {
	if c.Types == nil {
		c.Types = map[string]int{}
	}
	c.Types[name]++
}

// connect adds a connection. An undirected one runs both ways, and adds to what
// is listed for the other direction.
func (c *collector) connect(source, target int32, weight float64, undirected bool) {
	c.add(&c.edges, connection{source, target, weight}, undirected, c.options.Undirected || c.onlyGaps)
}

// add adds a connection. A coupling runs both ways, in a file that may or may not list the other direction too.
func (c *collector) add(all *connections, e connection, undirected, coupling bool) {
	switch {
	case e.weight == 0:
		c.zeros++
	case undirected && e.source != e.target:
		all.oneWay = append(all.oneWay, e, connection{e.target, e.source, e.weight})
	case coupling:
		all.bothWays = append(all.bothWays, e)
	default:
		all.oneWay = append(all.oneWay, e)
	}
}

// build returns the graph of some connections, with the neurons at their places.
func (c *collector) build(all *connections, place []int) (*graph.Graph, error) {
	c.uneven += all.mirror()
	var b graph.Builder
	for _, e := range all.oneWay {
		if c.options.Weight == "none" {
			e.weight = 1
		}
		b.Add(place[e.source], place[e.target], e.weight)
	}
	*all = connections{}
	g, err := b.Graph(len(c.names))
	if err != nil {
		return nil, err
	}
	c.Repeats += b.Repeats()
	if !c.weighted && b.Repeats() == 0 {
		g.Weights = nil
	}
	kept := g.WithoutZeros()
	c.canceled += g.Wiring.Len() - kept.Wiring.Len()
	return kept, nil
}

func (c *collector) graph() (*graph.Graph, error) {
	if len(c.names) == 0 {
		return nil, errors.New("the file names no neurons")
	}
	if !c.typed && c.options.Synapses == electrical {
		return nil, errors.New("--synapses is electrical, but the file does not say which synapses are")
	}
	if c.options.MatrixRows != "" && c.matrixRows == "" {
		return nil, fmt.Errorf("--matrix-rows does not apply, as the format is %s: "+
			"in a table, --source-column and --target-column choose the ends", c.Format)
	}
	if err := c.checkNames(); err != nil {
		return nil, err
	}
	if len(c.names) > MaxNeurons {
		return nil, fmt.Errorf("the file has %d neurons, want at most %d", len(c.names), MaxNeurons)
	}
	if c.options.Weight == "none" {
		c.weighted = false
	}
	if c.onlyGaps && c.options.GapsApart {
		c.edges, c.gaps = connections{}, connections{bothWays: slices.Concat(c.edges.oneWay, c.edges.bothWays)}
	}
	place := c.order()
	g, err := c.build(&c.edges, place)
	if err == nil && len(c.gaps.oneWay)+len(c.gaps.bothWays) > 0 {
		g.Gaps, err = c.build(&c.gaps, place)
	}
	if err != nil {
		return nil, err
	}
	g.Names, g.Groups = make([]string, g.Len()), make([]string, g.Len())
	for n, p := range place {
		g.Names[p], g.Groups[p] = c.names[n], c.groups[n]
	}
	if slices.Max(g.Groups) == "" {
		g.Groups = nil
	}
	if len(c.released) > 0 {
		setLabels(g, transmitterTrait.label, c.commonestTransmitters(place))
	}
	if len(c.stated) > 0 {
		setLabels(g, signTrait.label, c.statedSigns(place))
	}
	if len(c.stated) > 0 && c.unsigned > 0 {
		c.note("%d records state neither sign, and keep their weights as they are", c.unsigned)
		if g.Unsigned, err = c.unsignedEdges(place); err != nil {
			return nil, err
		}
	}
	if twins := len(c.numbers) - len(c.names); twins > 0 {
		c.note("merged %d ids with an earlier spelling", twins)
	}
	if c.zeros > 0 {
		c.note("left out %d connections of weight 0, which is no edge", c.zeros)
	}
	if c.canceled > 0 {
		c.note("left out %d connections of weight 0, as their records have opposite signs that cancel", c.canceled)
	}
	if c.onlyGaps {
		c.note("by its name the sheet has electrical synapses, and each runs both ways")
	}
	if c.uneven > 0 {
		c.note("%d pairs that are coupled both ways have another weight listed for each way, and keep both; "+
			"as one gap junction of leaky cells, such a pair has their mean", c.uneven)
	}
	if c.mixed && c.options.Synapses == allSynapses {
		c.note("electrical synapses count as an edge each way, added to the chemical ones")
	}
	if c.Skipped > 0 && c.options.Synapses != allSynapses {
		c.note("kept the %s synapses; --synapses chooses chemical, electrical or all", c.options.Synapses)
	}
	return g, nil
}

// mirror gives each coupling the other direction, where the file does not list it.
// It returns the number of those that it lists with another weight.
func (all *connections) mirror() (uneven int) {
	listed := make(map[[2]int32]float64, len(all.bothWays))
	for _, e := range all.bothWays {
		listed[[2]int32{e.source, e.target}] += e.weight
	}
	for _, e := range all.bothWays {
		all.oneWay = append(all.oneWay, e)
		if _, ok := listed[[2]int32{e.target, e.source}]; !ok {
			all.oneWay = append(all.oneWay, connection{e.target, e.source, e.weight})
		}
	}
	for pair, weight := range listed {
		if back, ok := listed[[2]int32{pair[1], pair[0]}]; ok && back > weight {
			uneven++
		}
	}
	return uneven
}

// order returns each neuron's place in the graph: that of its first mention or,
// in an edge list of whole numbers, that of its number.
func (c *collector) order() []int {
	byPlace, place := lists.Indices(len(c.names)), make([]int, len(c.names))
	if !c.ordered && areDigits(c.names) {
		slices.SortFunc(byPlace, func(a, b int) int {
			return cmp.Or(len(c.names[a])-len(c.names[b]), strings.Compare(c.names[a], c.names[b]))
		})
	}
	for p, n := range byPlace {
		place[n] = p
	}
	return place
}
