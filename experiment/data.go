package experiment

import (
	"context"
	"fmt"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
)

// loadData returns the spec's data, cut to its limit.
func (s Spec) loadData(ctx context.Context, options Options) (datasets.Data, error) {
	if err := check.NotNegative("--limit", s.Limit); err != nil {
		return datasets.Data{}, invalid(err)
	}
	data, err := cached(options.Cache, s.Data, func() (datasets.Data, error) { return options.Finder.Open(ctx, s.Data) })
	for _, set := range []**datasets.Set{&data.Train, &data.Test} {
		if err == nil && 0 < s.Limit && s.Limit < (*set).Len() {
			*set, err = (*set).Subset(lists.Indices(s.Limit))
		}
	}
	return data, err
}

// dataKey returns a text that two specs share only if they have the same data.
func (s Spec) dataKey() string { return fmt.Sprintf("%q %d", s.Data, s.Limit) }
