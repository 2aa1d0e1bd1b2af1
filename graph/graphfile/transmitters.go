package graphfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// DefaultInhibitory are the transmitters that inhibit, as in the fly. In a vertebrate, glutamate excites.
const DefaultInhibitory = "gaba,glutamate"

// transmitter is the heading of the labels that signs come from.
const transmitter = "transmitter"

// transmitterHeadings are those of FlyWire, neuPrint and others, folded, and the more certain first.
var transmitterHeadings = strings.Fields("transmitter transmitters neurotransmitter neurotransmitters nt consensusnt nttype topnt predictednt sign")

// firstOf returns the place of the first wanted heading that there is, or -1.
func firstOf(headings, wanted []string) int {
	folded := lists.Map(headings, fold)
	for _, w := range wanted {
		if i := slices.Index(folded, w); i >= 0 {
			return i
		}
	}
	return -1
}

// A release is a transmitter of a neuron.
type release struct {
	neuron int32
	name   string
}

func (c *collector) countRelease(neuron int32, name string, synapses float64) {
	if c.released == nil {
		c.released = map[release]float64{}
	}
	if !unknownTransmitter.MatchString(name) {
		c.released[release{neuron, strings.Clone(name)}] += math.Abs(synapses)
	}
}

// commonestTransmitters returns for each place the transmitter of most of that neuron's synapses.
func (c *collector) commonestTransmitters(place []int) []string {
	names, mixed := make([]string, len(place)), make([]bool, len(place))
	for _, r := range slices.SortedFunc(maps.Keys(c.released), func(a, b release) int {
		return cmp.Or(cmp.Compare(c.released[a], c.released[b]), cmp.Compare(a.name, b.name))
	}) {
		p := place[r.neuron]
		names[p], mixed[p] = r.name, names[p] != ""
	}
	if n := len(lists.Marked(mixed)); n > 0 {
		c.note("%d neurons have edges of several transmitters; each takes that of most of its synapses", n)
	}
	return names
}

var (
	unknownTransmitter = regexp.MustCompile(`(?i)^(|un(known|clear|k|certain|assigned)|#?n/?a|nan|null|none|\?|0(\.0)?)$`)
	inhibitingMark     = regexp.MustCompile(`(?i)^(-(1(\.0)?)?|i|inh|inhibitory)$`)
	letters            = regexp.MustCompile(`\pL+`)
)

var fullNames = map[string]string{
	"gabaergic": "gaba", "glu": "glutamate", "glut": "glutamate", "glutamatergic": "glutamate",
	"ach": "acetylcholine", "cholinergic": "acetylcholine", "da": "dopamine", "dopaminergic": "dopamine",
	"ser": "serotonin", "ht": "serotonin", "serotonergic": "serotonin", "oct": "octopamine", "octopaminergic": "octopamine",
	"his": "histamine", "hist": "histamine", "histaminergic": "histamine", "gly": "glycine", "glycinergic": "glycine",
}

// transmittersIn returns the full names of those in a text such as "ACh; GABA".
func transmittersIn(text string) []string {
	return lists.Map(letters.FindAllString(strings.ToLower(text), -1), func(word string) string { return cmp.Or(fullNames[word], word) })
}

// signOf returns -1 for a label that names an inhibiting transmitter, 0 for one that names none, and else 1.
func signOf(label string, inhibitory []string) int8 {
	switch {
	case unknownTransmitter.MatchString(label):
		return 0
	case inhibitingMark.MatchString(label) || slices.ContainsFunc(transmittersIn(label), func(t string) bool { return slices.Contains(inhibitory, t) }):
		return -1
	}
	return 1
}

// addSigns gives the neurons the signs of their transmitters, and notes the rule.
func (c *collector) addSigns(g *graph.Graph) error {
	labels, inhibitory := g.Labels[transmitter], transmittersIn(cmp.Or(c.options.Inhibitory, DefaultInhibitory))
	if labels == nil && c.options.Inhibitory != "" {
		return errors.New("--inhibitory does not apply, as no column has transmitters: want one named transmitter or nt_type")
	} else if labels == nil {
		return nil
	}
	for _, name := range inhibitory {
		known := slices.Concat(slices.Collect(maps.Values(fullNames)), lists.Flat(graph.Distinct(labels), transmittersIn), []string{"none"})
		if !slices.Contains(known, name) {
			return fmt.Errorf("--inhibitory names %q, want %s", name, suggest.OneOf(name, graph.Distinct(known)))
		}
	}
	g.Signs = lists.Map(labels, func(label string) int8 { return signOf(label, inhibitory) })
	with := func(sign int8) string {
		found := lists.Filter(graph.Distinct(labels), func(label string) bool { return signOf(label, inhibitory) == sign })
		return fmt.Sprintf("%d neurons (%s)", len(lists.Filter(g.Signs, func(s int8) bool { return s == sign })), suggest.Some(found))
	}
	c.note("by their transmitters %s inhibit, %s excite, and %d are unknown; --inhibitory changes the rule",
		with(-1), with(1), len(lists.Filter(g.Signs, func(s int8) bool { return s == 0 })))
	return nil
}
