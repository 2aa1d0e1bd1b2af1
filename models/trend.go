package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/layers/ops"
)

// followTrends lets the layers see the changes of the targets that have a trend, and adds their answer to the last values.
// For a relative trend, both count in units of the recent changes.
func (c *chain) followTrends() {
	if c.Trends == nil || c.err != nil {
		return
	}
	last := slices.Repeat([]int{-1}, c.outputs())
	var channels, relativeChannels, relativeTargets []int
	for _, t := range c.Trends {
		if t.Target < -1 || t.Target >= len(last) {
			c.err = fmt.Errorf("a trend is of target %d, want -1 to %d", t.Target, len(last)-1)
			return
		}
		if channels = append(channels, t.Channel); t.Relative {
			relativeChannels = append(relativeChannels, t.Channel)
		}
		if t.Target < 0 {
			continue
		}
		if last[t.Target] = t.Channel; t.Relative {
			relativeTargets = append(relativeTargets, t.Target)
		}
	}

	var g steps
	lastValues := g.from(layers.GraphInput)(layers.NewSelect("last-value", c.inputs(), last))
	seen := g.from(layers.GraphInput)(layers.NewDifference("difference", c.inputs(), channels))
	var units string
	if relativeChannels != nil {
		sizes := g.from(seen)(layers.NewRecentSize("recent-size", c.inputs(), relativeChannels))
		own := g.from(seen)(layers.NewSelect("target-difference", c.inputs(), last))
		units = g.from(own)(layers.NewRecentSize("target-size", c.outputs(), relativeTargets))
		seen = g.from(seen, sizes)(binary("relative-difference", ops.Divide, c.inputs()))
	}
	change := g.from(seen)(layers.NewSequence("change", c.layers...))
	if relativeChannels != nil {
		change = g.from(units, change)(binary("sized-change", ops.Multiply, c.outputs()))
	}
	g.from(lastValues, change)(binary("next-value", ops.Add, c.outputs()))
	if c.layers, c.err = nil, g.err; c.err == nil {
		c.add(layers.NewGraph("forecast", g.all...))
	}
}

func binary(name string, operator ops.Operator, width int) (layers.Layer, error) {
	operand := layers.Operand{Shape: []int{width}}
	return layers.NewOperation(name, ops.Binary{Operator: operator}, operand, operand)
}

// steps collects those of a graph, and keeps the first error.
type steps struct {
	all []layers.Step
	err error
}

// from returns the function that adds a layer which reads some others, and gives its name.
func (s *steps) from(sources ...string) func(layers.Layer, error) string {
	return func(l layers.Layer, err error) string {
		if s.err = cmp.Or(s.err, err); s.err != nil {
			return ""
		}
		s.all = append(s.all, layers.Step{Layer: l, From: sources})
		return l.Name()
	}
}
