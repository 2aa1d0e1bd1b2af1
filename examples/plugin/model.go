package main

import (
	"errors"

	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/models"
)

// wideAndDeep adds a linear model to one with a hidden layer.
func wideAndDeep(c models.Config) ([]layers.Layer, error) {
	wide, err1 := layers.NewSparse(layers.Config{Name: "wide", Inputs: c.Inputs, Outputs: c.Outputs})
	hidden, err2 := layers.NewSparse(layers.Config{Name: "hidden", Inputs: c.Inputs, Outputs: 100, Activation: c.Activation})
	top, err3 := layers.NewSparse(layers.Config{Name: "top", Inputs: 100, Outputs: c.Outputs})
	deep, err4 := layers.NewSequence("deep", hidden, top)
	sum, err5 := layers.NewSum("sum", wide, deep)
	return []layers.Layer{sum}, errors.Join(err1, err2, err3, err4, err5)
}
