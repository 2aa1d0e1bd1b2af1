package graphfile

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/graph"
	"github.com/coppice-ml/coppice/internal/notation"
)

var signWords = map[string]int8{
	"+": 1, "e": 1, "exc": 1, "excitatory": 1, "pos": 1, "positive": 1,
	"-": -1, "i": -1, "inh": -1, "inhibitory": -1, "neg": -1, "negative": -1,
	"excitation": 1, "activator": 1, "activation": 1, "activates": 1, "activating": 1, "stimulation": 1,
	"inhibition": -1, "inhibitor": -1, "inhibits": -1, "repressor": -1, "repression": -1, "represses": -1,
	"dual": 0, "+-": 0, "+/-": 0,
}

// parseSign returns the sign in a cell, which is 0 if it is unknown.
func parseSign(cell string) (int8, error) {
	if sign, ok := signWords[strings.ToLower(cell)]; ok {
		return sign, nil
	}
	if value, ok := notation.Value(cell); ok && (value == 0 || math.Abs(value) == 1) {
		return int8(value), nil
	}
	if unknownTransmitter.MatchString(cell) {
		return 0, nil
	}
	return 0, fmt.Errorf("the sign is %q, want 1, -1, 0, excitatory, inhibitory, activator or repressor; "+
		"--sign-column chooses another column, or none", cell)
}

// isStated reports whether a cell says anything of a sign. A 0 says that there is none.
func isStated(cell string) bool {
	return cell != "" && (notation.IsNumber(cell) || !unknownTransmitter.MatchString(cell))
}

// withTraits counts a chemical synapse's transmitter, and returns its weight with its stated sign. Either may be empty.
func (c *collector) withTraits(kind string, source, target int32, transmitter, sign string, weight float64) (float64, error) {
	if kind == electrical || kind == received || weight == 0 {
		return weight, nil
	}
	c.countRelease(source, transmitter, weight)
	return c.withSign(source, target, sign, weight)
}

// withSign returns an edge's weight with the sign that its row states, if any.
func (c *collector) withSign(source, target int32, cell string, weight float64) (float64, error) {
	if !isStated(cell) {
		c.noteUnsigned(source, target, weight)
		return weight, nil
	}
	sign, err := parseSign(cell)
	if earlier, ok := c.stated[source]; ok && earlier != sign {
		c.stated[source] = 0
	} else {
		c.stated[source] = sign
	}
	if sign == 0 {
		c.noteUnsigned(source, target, weight)
		return weight, err
	}
	if sign > 0 && weight < 0 {
		return 0, fmt.Errorf("the weight is %v and the sign %q, want them to agree, or --sign-column none",
			weight, cell)
	}
	c.weighted = true
	return math.Copysign(weight, float64(sign)), nil
}

// noteUnsigned counts a record that states neither sign. A negative weight states one by itself.
func (c *collector) noteUnsigned(source, target int32, weight float64) {
	if c.unsigned++; c.hasSigns && weight > 0 {
		c.signless = append(c.signless, [2]int32{source, target})
	}
}

// unsignedEdges returns those with such a record, between the neurons at their places.
func (c *collector) unsignedEdges(place []int) (*graph.Wiring, error) {
	var b graph.Builder
	for _, e := range c.signless {
		b.Add(place[e[0]], place[e[1]], 1)
	}
	g, err := b.Graph(len(place))
	if err != nil {
		return nil, err
	}
	return g.Wiring, nil
}

// statedSigns returns for each place the sign that all of that neuron's edges have, as a label.
func (c *collector) statedSigns(place []int) []string {
	labels := make([]string, len(place))
	for n, sign := range c.stated {
		labels[place[n]] = strconv.Itoa(int(sign))
	}
	return labels
}

// addSigns gives each neuron its stated sign, or else that of its transmitter.
func (c *collector) addSigns(g *graph.Graph) error {
	stated, transmitters := g.Labels[signTrait.label], g.Labels[transmitterTrait.label]
	if transmitters == nil && c.options.Inhibitory != "" {
		return errors.New(
			"--inhibitory does not apply, as no column has transmitters: name one with --transmitter-column",
		)
	}
	if stated == nil && transmitters == nil {
		return nil
	}
	g.Signs = make([]int8, g.Len())
	var unstated []int
	counts := map[int8]int{}
	for n := range g.Len() {
		if stated == nil || !isStated(stated[n]) {
			unstated = append(unstated, n)
			continue
		}
		sign, err := parseSign(stated[n])
		if err != nil {
			return fmt.Errorf("neuron %q: %w", g.Name(n), err)
		}
		g.Signs[n] = sign
		counts[sign]++
	}
	if stated != nil {
		c.note("by their stated signs %d neurons inhibit, %d excite, and %d are free", counts[-1], counts[1], counts[0])
	}
	if unstated == nil && c.options.Inhibitory != "" {
		return errors.New(
			"--inhibitory would have no effect, as each neuron has a stated sign: want --sign-column none",
		)
	}
	if unstated == nil || transmitters == nil {
		return nil
	}
	return c.signByTransmitters(g, unstated)
}
