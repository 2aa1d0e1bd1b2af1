package graphfile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/notation"
)

// An attributed graph is what GraphML and GML have in common: declared nodes and
// edges, each with named values.
type attributed struct {
	nodes []element
	edges []element
	// edgeKeys has the names of the edges' attributes.
	edgeKeys map[string]bool
}

type element struct {
	line               int
	id, source, target string
	undirected         bool
	attributes         [][2]string
}

func (e element) get(key string) string {
	for _, a := range e.attributes {
		if strings.EqualFold(a[0], key) {
			return notation.Clean(a[1])
		}
	}
	return ""
}

func (a *attributed) addEdge(e element) {
	if a.edgeKeys == nil {
		a.edgeKeys = map[string]bool{}
	}
	for _, attribute := range e.attributes {
		a.edgeKeys[attribute[0]] = true
	}
	a.edges = append(a.edges, e)
}

func (c *collector) collect(a *attributed) error {
	c.ordered = true
	numbers := make(map[string]int32, len(a.nodes))
	names, nameKey := c.nodeNames(a.nodes)
	for i, name := range names {
		node := a.nodes[i]
		if _, repeated := numbers[node.id]; repeated || node.id == "" {
			return fmt.Errorf("line %d: a node has the id %q, want one that no other node has", node.line, node.id)
		}
		numbers[node.id] = c.neuron(name)
		c.groups[i] = node.get("group")
	}
	c.nodes = newNodeTable(a.nodes, nameKey)
	keys, err := c.edgeAttributes(a)
	if err != nil {
		return err
	}
	c.noteIgnored(a, keys)
	var weights notation.Numbers
	types := newTypeTally(keys.kind, a.edgeValues(keys.kind))
	for _, e := range a.edges {
		source, hasSource := numbers[e.source]
		target, hasTarget := numbers[e.target]
		if !hasSource || !hasTarget {
			return fmt.Errorf("line %d: an edge runs from %q to %q, want the ids of two nodes", e.line, e.source, e.target)
		}
		c.Records++
		if err := c.collectEdge(e, source, target, keys, &weights, types); err != nil {
			return fmt.Errorf("line %d: %w", e.line, err)
		}
	}
	return cmp.Or(types.settle(c), weights.Settled())
}

// edgeValues returns each edge's value of an attribute.
func (a *attributed) edgeValues(key string) []string {
	return lists.Map(a.edges, func(e element) string { return e.get(key) })
}

// traitAttribute chooses among the attributes of the edges. It may choose none.
func (c *collector) traitAttribute(t trait, names []string, option string) string {
	i := t.find(names, option)
	if i < 0 {
		return ""
	}
	c.note("took the %ss from the edges' attribute %q", t.label, names[i])
	return names[i]
}

// noteIgnored tells of the edges' attributes that have no use, and of those that might have been the weights.
func (c *collector) noteIgnored(a *attributed, keys edgeKeys) {
	used := []string{"id", "source", "target", "directed", keys.weight, keys.kind, keys.sign, keys.transmitter}
	used = slices.AppendSeq(used, maps.Values(keys.byType))
	lacksWeights := keys.weight == "" && len(keys.byType) == 0 && c.options.Weight == ""
	var others []string
	for _, name := range slices.Sorted(maps.Keys(a.edgeKeys)) {
		switch {
		case slices.Contains(used, name):
		case lacksWeights && !slices.ContainsFunc(a.edgeValues(name), isText):
			c.note("ignored the attribute %q; --weight-column makes it the weight", name)
		default:
			others = append(others, name)
		}
	}
	if others != nil {
		c.note("ignored the edges' attributes %s", quoted(others))
	}
}

// edgeKeys names the attributes that matter. Any may be empty.
type edgeKeys struct {
	weight, kind, sign, transmitter string
	byType                          map[string]string // chemical or electrical → the attribute with that weight
}

func (c *collector) edgeAttributes(a *attributed) (edgeKeys, error) {
	names := slices.Sorted(maps.Keys(a.edgeKeys))
	c.headings = append(c.headings, names...)
	keys := edgeKeys{byType: map[string]string{}}
	keys.sign = c.traitAttribute(signTrait, names, c.options.SignColumn)
	keys.transmitter = c.traitAttribute(transmitterTrait, names, c.options.TransmitterColumn)
	for _, name := range names {
		kind := synapseTypes[strings.TrimSuffix(fold(name), "weight")]
		if (kind == chemical || kind == electrical) && len(name) > 3 && c.options.Weight == "" {
			keys.byType[kind], c.typed = name, true
		} else if typeRole.fits(name) && name != keys.sign && name != keys.transmitter {
			keys.kind = name
		}
	}
	if keys.kind != "" && c.kinds[keys.kind] == column.Ignored {
		c.declared[keys.kind], keys.kind = true, ""
	}
	if keys.kind != "" && keys.sign+c.options.SignColumn == "" && holdsSigns(a.edgeValues(keys.kind)) {
		keys.sign, keys.kind = c.traitAttribute(signTrait, names, keys.kind), ""
	}
	i, err := weightRole.choose(names, c.options.Weight, false)
	if err == nil && i >= 0 {
		keys.weight = names[i]
	}
	return keys, err
}

func (c *collector) collectEdge(e element, source, target int32, keys edgeKeys, numbers *notation.Numbers, types *typeTally) error {
	number := func(key string) (float64, error) {
		if key == "" {
			return 1, nil
		}
		if e.get(key) == "" {
			return 0, fmt.Errorf("%w; the weights are read from the attribute %q", errNoWeight, key)
		}
		c.weighted = true
		return numbers.Number(e.get(key))
	}
	connect := func(kind string, weight float64) error {
		c.hasSigns = keys.sign != ""
		weight, err := c.withTraits(kind, source, target, e.get(keys.transmitter), e.get(keys.sign), weight)
		c.connectAs(kind, source, target, weight, e.undirected)
		return err
	}
	listed, kept := false, false
	for _, kind := range []string{chemical, electrical} {
		if e.get(keys.byType[kind]) == "" {
			continue
		}
		weight, err := number(keys.byType[kind])
		listed = true
		if err != nil {
			return err
		}
		if weight == 0 {
			continue
		}
		c.countType(kind)
		if !c.wants(kind) {
			continue
		}
		kept = true
		if err := connect(kind, weight); err != nil {
			return err
		}
	}
	if listed {
		if !kept {
			c.Skipped++
		}
		return nil
	}
	weight, err := number(keys.weight)
	if err != nil {
		return err
	}
	kind, err := types.classify(c, e.get(keys.kind))
	if err != nil {
		return err
	}
	return connect(kind, weight)
}
