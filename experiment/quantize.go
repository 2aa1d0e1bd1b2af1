package experiment

import (
	"context"
	"fmt"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// QuantizeSettings returns those of a spec that [Catalog.Quantize] reads, besides Start.
func (s *Spec) QuantizeSettings(c Catalog) setting.List {
	all := s.Settings(c)
	all.Find("data").Chosen("", nil).Help = "samples like those that the model is to serve, with or without targets"
	return lists.Map(strings.Fields(dataSettings), all.Find)
}

// Quantize is layers.Network.Quantize for the model that a spec starts from, on the training samples of its data.
func (c Catalog) Quantize(ctx context.Context, s Spec, options Options) (Changed, error) {
	if err := s.QuantizeSettings(c).Check(); err != nil {
		return Changed{}, check.Usage(err)
	}
	if s.Data == "" {
		return Changed{}, check.Usagef("there are no samples to find the ranges by: want --data")
	}
	q, err := c.changeOnData(ctx, s, options, func(net *layers.Network, set *datasets.Set, _ uint64) (*layers.Network, error) {
		return net.Quantize(ctx, set)
	})
	if err != nil {
		return q, err
	}
	if floats := lists.Filter(q.Net.Synapses(), func(s *layers.Synapses) bool { return !s.IsQuantized() }); len(floats) > 0 {
		q.Notes = append(q.Notes, fmt.Sprint("these layers stay in float32: ", suggest.Some(lists.Map(floats, (*layers.Synapses).Name))))
	}
	return q, nil
}
