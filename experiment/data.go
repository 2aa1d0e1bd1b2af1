package experiment

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// A Table is the flags that say what to learn from a user's table.
type Table struct {
	Targets        string  `json:"target,omitempty"`
	Ignore         string  `json:"ignore,omitempty"`
	Classification bool    `json:"classification,omitempty"`
	Regression     bool    `json:"regression,omitempty"`
	Test           string  `json:"test,omitempty"`
	TestShare      float64 `json:"test-share,omitempty"`
}

// isTable reports whether the spec's data is a file, as opposed to a name or a folder.
func (s Spec) isTable() bool {
	info, err := os.Stat(s.Data)
	return err == nil && !info.IsDir() && !slices.Contains(datasets.Names(), strings.ToLower(s.Data))
}

func (s Spec) tableOptions() (o datasets.TableOptions, err error) {
	o = datasets.TableOptions{
		Targets: splitNames(
			s.Targets,
		),
		Ignore:     splitNames(s.Ignore),
		TestFile:   s.Test,
		TestShare:  s.TestShare,
		Validation: s.Validation,
		Seed:       s.Seed,
	}
	switch {
	case s.Classification && s.Regression:
		err = errors.New("both --classification and --regression are given, want one of them")
	case s.Test != "" && s.TestShare != 0:
		err = errors.New("both --test and --test-share are given, want one of them")
	case s.Classification:
		o.Kind = datasets.Classification
	case s.Regression:
		o.Kind = datasets.Regression
	}
	return o, invalid(cmp.Or(err, check.Fraction("--test-share", s.TestShare)))
}

// splitNames splits a list at commas. A name with a comma in it goes in double quotes.
func splitNames(list string) []string {
	reader := csv.NewReader(strings.NewReader(list))
	reader.LazyQuotes, reader.TrimLeadingSpace = true, true
	names, _ := reader.Read() // with lazy quotes, only an empty list fails
	return names
}

// loadData returns the spec's data, cut to its limit.
func (s Spec) loadData(ctx context.Context, options Options) (data datasets.Data, err error) {
	o, err := s.tableOptions()
	if err = cmp.Or(err, invalid(check.NotNegative("--limit", s.Limit))); err != nil {
		return data, err
	}
	if s.isTable() {
		if earlier := s.earlier(); earlier != nil {
			o.Like = earlier.Info.Schema
		}
		data, err = datasets.ReadTable(ctx, s.Data, o) // not shared, since its split depends on the seed
	} else if s.Table != (Table{}) {
		return data, invalid(fmt.Errorf("a flag such as --target says how to read a table, but --data is %s", s.Data))
	} else {
		data, err = cached(options.Cache, s.Data, func() (datasets.Data, error) { return options.Finder.Open(ctx, s.Data) })
	}
	for _, set := range []**datasets.Set{&data.Train, &data.Test} {
		if err == nil && 0 < s.Limit && s.Limit < (*set).Len() {
			step := 1.0
			if data.Schema != nil { // a table may be sorted by class
				step = float64((*set).Len()) / float64(s.Limit)
			}
			*set, err = (*set).Subset(lists.Map(lists.Indices(s.Limit), func(i int) int { return int(step * float64(i)) }))
		}
	}
	if err == nil && data.Schema != nil && options.OnTable != nil {
		options.OnTable(data)
	}
	return data, err
}

// dataKey returns a text that two specs share only if they have the same data.
func (s Spec) dataKey() string {
	if s.isTable() {
		return fmt.Sprintf("%q %d %#v %v %d %q", s.Data, s.Limit, s.Table, s.Validation, s.Seed, s.From+s.Start)
	}
	return fmt.Sprintf("%q %d %#v", s.Data, s.Limit, s.Table)
}

// forTable fills in the defaults that suit a table with some training rows: small
// batches, enough epochs for some thousand steps, and early stopping.
func (s Spec) forTable(rows int) Spec {
	if rows < 20_000 {
		s.Batch = cmp.Or(s.Batch, 32)
	}
	if s.Epochs == 0 && s.Validation != train.Off {
		s.Patience = cmp.Or(s.Patience, 30)
	}
	s.Epochs = cmp.Or(s.Epochs, max(20, min(6000*cmp.Or(s.Batch, 128)/rows, 300)))
	if s.Optimizer == "adam" {
		s.Rate = cmp.Or(s.Rate, 0.003)
	}
	return s
}

// TestData returns the name or path of the data that a model is tested on, or "" if
// that is unknown. A model file keeps no paths, but the run folder around it does.
func TestData(modelPath string, net *layers.Network) string {
	for _, dir := range []string{modelPath, filepath.Dir(modelPath)} {
		if spec, err := ReadSpec(dir); err == nil && filepath.Base(spec.Data) == net.Info.Data {
			return cmp.Or(spec.Test, spec.Data)
		}
	}
	if slices.Contains(datasets.Names(), net.Info.Data) {
		return net.Info.Data
	}
	return ""
}
