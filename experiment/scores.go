package experiment

import (
	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
)

// score adds to a result the network's figures.
func (t training) score(r *Result, validation *samples.Set) error {
	test, err := evaluation.Of(t.ctx, t.net, t.net.Info.Read.Unseen(t.data.Test).Set)
	if err != nil {
		return err
	}
	r.TestSamples, r.TestLoss, r.TestRMSE, r.LastValue = test.Samples, test.Loss, test.RMSE(), test.LastValue
	r.TestAccuracy, r.TestBalancedAccuracy, r.TestAUC = test.Accuracy, test.BalancedAccuracy, test.AUC
	if validation == nil {
		return nil
	}
	held, err := evaluation.Of(t.ctx, t.net, validation)
	r.ValidationSamples, r.ValidationRMSE = held.Samples, held.RMSE()
	r.ValidationAccuracy, r.ValidationBalancedAccuracy, r.ValidationAUC = held.Accuracy, held.BalancedAccuracy, held.AUC
	return err
}
