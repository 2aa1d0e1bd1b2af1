package experiment

import (
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// score adds to a result the network's figures, and a warning if they are at chance.
func (t training) score(r *Result, validation *samples.Set) error {
	test, err := evaluation.Of(t.ctx, t.net, t.data.Test)
	if err != nil {
		return err
	}
	r.TestSamples, r.TestLoss, r.TestRMSE = test.Samples, test.Loss, test.RMSE()
	r.TestAccuracy, r.TestBalancedAccuracy, r.TestAUC = test.Accuracy, test.BalancedAccuracy, test.AUC
	if warning := chanceWarning(*r, t.data.Test.Scored()); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	if names := unlearned(t.data); names != nil {
		r.Warnings = append(r.Warnings, "the test has classes of which training had no sample: "+suggest.Some(names))
	}
	if validation == nil {
		return nil
	}
	held, err := evaluation.Of(t.ctx, t.net, validation)
	r.ValidationSamples, r.ValidationRMSE = held.Samples, held.RMSE()
	r.ValidationAccuracy, r.ValidationBalancedAccuracy, r.ValidationAUC = held.Accuracy, held.BalancedAccuracy, held.AUC
	return err
}
