package evaluation

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/layers"
)

// A CrossValidation has the results of one way of training on each fold of a table.
// A figure that the reports lack is nil.
type CrossValidation struct {
	Accuracy         *Spread  `json:"accuracy,omitempty"`
	BalancedAccuracy *Spread  `json:"balanced_accuracy,omitempty"`
	AUC              *Spread  `json:"auc,omitempty"`
	RMSE             *Spread  `json:"rmse,omitempty"`
	Loss             *Spread  `json:"loss"`
	Folds            []Report `json:"folds"`
}

// A Spread is the mean of a figure over the folds that have it, and its sample standard deviation, or 0 for one fold.
type Spread struct {
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
	Folds     int     `json:"folds"`
}

// CrossValidate divides a table into o.Folds parts, each with the same share of each class. For each, counted
// from 0, it has fit train a new network on the other rows, and scores that on the part. The data that fit gets has
// no test set, and takes the values for gaps and its scaling from its training rows alone.
func CrossValidate(
	ctx context.Context, path string, o datasets.TableOptions, fit func(fold int, data datasets.Data) (*layers.Network, error),
) (CrossValidation, error) {
	if o.Folds < 2 {
		return CrossValidation{}, fmt.Errorf("the number of folds is %d, want at least 2", o.Folds)
	}
	var reports []Report
	for o.Fold = range o.Folds {
		report, err := scoreFold(ctx, path, o, fit)
		if err != nil {
			return CrossValidation{}, fmt.Errorf("fold %d of %d: %w", o.Fold+1, o.Folds, err)
		}
		reports = append(reports, report)
	}
	return CrossValidation{
		Accuracy:         spreadOf(reports, func(r Report) *float64 { return r.Accuracy }),
		BalancedAccuracy: spreadOf(reports, func(r Report) *float64 { return r.BalancedAccuracy }),
		AUC:              spreadOf(reports, func(r Report) *float64 { return r.AUC }),
		RMSE:             spreadOf(reports, Report.RMSE),
		Loss:             spreadOf(reports, func(r Report) *float64 { return &r.Loss }),
		Folds:            reports,
	}, nil
}

func scoreFold(ctx context.Context, path string, o datasets.TableOptions, fit func(int, datasets.Data) (*layers.Network, error)) (Report, error) {
	data, err := datasets.ReadTable(ctx, path, o)
	if err != nil {
		return Report{}, err
	}
	test := data.Test
	data.Test = nil
	net, err := fit(o.Fold, data)
	if err != nil {
		return Report{}, err
	}
	return Of(ctx, net, test)
}

func spreadOf(reports []Report, figure func(Report) *float64) *Spread {
	var values []float64
	for _, r := range reports {
		if value := figure(r); value != nil {
			values = append(values, *value)
		}
	}
	if values == nil {
		return nil
	}
	s := &Spread{Mean: stat.Mean(values, nil), Folds: len(values)}
	if len(values) > 1 {
		s.Deviation = stat.StdDev(values, nil)
	}
	return s
}
