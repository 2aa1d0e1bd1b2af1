package models

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
)

// DefaultCells is the size of the models lstm and gru.
const DefaultCells = 256

// LSTM returns layers of LSTM cells of the given sizes, named lstm1, lstm2 and so on, and a layer named output. Without
// sizes it has one layer of [DefaultCells].
//
// A step is a frame of a sequence, a row of an image with all its channels, or one of Steps equal parts of a sample.
// The output reads the cells after the last step, unless EveryStep or Mean is set.
func LSTM(c Config, cells ...int) (*layers.Network, error) {
	return gated("lstm", layers.NewLSTM, c, cells)
}

// GRU is [LSTM] for GRU cells.
func GRU(c Config, cells ...int) (*layers.Network, error) {
	return gated("gru", layers.NewGRU, c, cells)
}

type gatedLayer func(layers.Config, layers.Timing) (*layers.Gated, error)

func gated(kind string, newLayer gatedLayer, c Config, sizes []int) (*layers.Network, error) {
	model := strings.Join(append([]string{kind}, lists.Map(sizes, func(n int) string { return fmt.Sprint(n) })...), "-")
	if len(sizes) == 0 {
		sizes = []int{DefaultCells}
	}
	c.Activation = cmp.Or(c.Activation, layers.Tanh)
	if c.Inputs == 0 && c.Shape != nil {
		c.Inputs = lists.Product(c.Shape)
	}
	ch := &chain{Config: c, foreign: true, thins: c.startsSparse()}
	timing, err := ch.timing()
	inputs := c.inputs() / max(timing.Steps, 1)
	if err = cmp.Or(err, checkGatedMemory(inputs, sizes)); err != nil {
		return nil, fmt.Errorf("%s: %w", model, err)
	}
	for i, cells := range sizes {
		t := timing
		if i < len(sizes)-1 {
			t.EveryStep, t.Mean = true, false
		}
		config := layers.Config{
			Name: fmt.Sprint(kind, i+1), Inputs: inputs, Outputs: cells, Activation: c.Activation, Seed: c.Seed,
		}
		ch.add(newLayer(config, t))
		ch.dropout()
		inputs = cells
	}
	ch.add(layers.NewSparse(layers.Config{Name: "output", Inputs: inputs, Outputs: c.outputs(), Seed: c.Seed}))
	return ch.network(model)
}

func checkGatedMemory(inputs int, sizes []int) error {
	const mostGates, most = 4, 1 << 24
	edges := 0
	for _, cells := range sizes {
		if cells < 1 || cells > most {
			return fmt.Errorf("a layer has %d cells, want 1 to %d", cells, most)
		}
		edges, inputs = edges+mostGates*cells*(inputs+cells), cells
	}
	return checkMemory(edges)
}

// timing returns how gated cells take a sample. For an image of several channels, it adds the layer that puts them
// side by side in each row.
func (c *chain) timing() (layers.Timing, error) {
	r := c.Recurrence
	r.Steps, r.Sequence, r.Series, r.EveryStep, r.Mean = 0, false, false, false, false
	switch {
	case !r.isZero():
		return layers.Timing{}, errors.New("it has gated cells, so of the settings of recurrent models only " +
			"Steps, Series, EveryStep and Mean apply")
	case c.Series:
		return layers.Timing{Series: true, Steps: c.Steps, EveryStep: c.EveryStep, Mean: c.Mean}, nil
	case c.EveryStep || c.Mean:
		return layers.Timing{}, errors.New("the samples are no sequences, want those for EveryStep or Mean")
	case c.Steps == 0:
		return c.rowsAsSteps()
	case c.Steps < 0 || c.inputs()%c.Steps != 0:
		return layers.Timing{}, fmt.Errorf(
			"a sample has %d values, want a multiple of the %d steps",
			c.inputs(),
			c.Steps,
		)
	}
	if c.InputScaling.Mean != nil {
		c.InputScaling = c.InputScaling.Pooled(c.Steps)
	}
	return layers.Timing{Steps: c.Steps}, nil
}

func (c *chain) rowsAsSteps() (layers.Timing, error) {
	if len(c.Shape) < 2 && (c.Shape != nil || c.inputs() != 28*28) {
		return layers.Timing{}, fmt.Errorf("the samples are %d values in a row, want sequences, images, or a number "+
			"of --steps to cut them into. Rows that are themselves steps in time need --window or --id", c.inputs())
	}
	image, err := c.image()
	if err != nil || image.Channels == 1 {
		return layers.Timing{Steps: image.Height}, err
	}
	c.add(layers.NewSelect("rows", image.Size(), lists.Map(lists.Indices(image.Size()), func(i int) int {
		row, channel, column := i/(image.Channels*image.Width), i/image.Width%image.Channels, i%image.Width
		return (channel*image.Height+row)*image.Width + column
	})))
	return layers.Timing{Steps: image.Height}, nil
}
