package models

import (
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// followTrends lets the layers see the changes of the targets that have a trend, and adds their answer to the last values.
func (c *chain) followTrends() {
	if c.Trends == nil || c.err != nil {
		return
	}
	last := slices.Repeat([]int{-1}, c.outputs())
	for _, t := range c.Trends {
		if t.Target < 0 || t.Target >= len(last) {
			c.err = fmt.Errorf("a trend is of target %d, want 0 to %d", t.Target, len(last)-1)
			return
		}
		last[t.Target] = t.Channel
	}
	inner := c.layers
	c.layers = nil
	c.add(layers.NewDifference("difference", c.inputs(), lists.Map(c.Trends, func(t samples.Trend) int { return t.Channel })))
	change := append(c.layers, inner...)
	c.layers = nil
	c.add(layers.NewSelect("last-value", c.inputs(), last))
	c.add(layers.NewSequence("change", change...))
	if branches := c.layers; c.err == nil {
		c.layers = nil
		c.add(layers.NewSum("forecast", branches...))
	}
}
