package experiment

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/suggest"
)

// score adds to a result the network's figures.
func (t training) score(r *Result, validation *samples.Set) error {
	tested := t.net.Info.Read.Unseen(t.data.Test).Set
	test, err := evaluation.Of(t.ctx, t.net, tested)
	if err != nil {
		return err
	}
	r.TestChecksum = checksumOfTargets(tested.Scored())
	r.TestSamples, r.TestLoss, r.TestRMSE, r.LastValue = test.Samples, test.Loss, test.RMSE(), test.LastValue
	r.TestAccuracy, r.TestBalancedAccuracy, r.TestAUC = test.Accuracy, test.BalancedAccuracy, test.AUC
	r.TestCorrelation, r.HeldOutCorrelation = test.Correlation, test.HeldOutCorrelation
	if t.facts.isRecording {
		r.Warnings = unfitted(test)
	}
	if t.facts.isRecording && !t.options.NoPictures {
		if err := DrawFit(t.ctx, t.folder.Path(FitFile), t.net, tested, test); err != nil {
			return err
		}
	}
	if validation == nil {
		return nil
	}
	held, err := evaluation.Of(t.ctx, t.net, validation)
	r.ValidationSamples, r.ValidationRMSE = held.Samples, held.RMSE()
	r.ValidationAccuracy, r.ValidationBalancedAccuracy, r.ValidationAUC = held.Accuracy, held.BalancedAccuracy, held.AUC
	return err
}

// unfitted warns of the recorded neurons that a good median hides, such as ReLU cells that have fallen silent.
func unfitted(test evaluation.Report) []string {
	missed := lists.Filter(test.Targets, func(t evaluation.Target) bool {
		return !t.HeldOut && t.Correlation != nil && min(*t.Correlation, t.R2) <= 0
	})
	if len(missed) == 0 {
		return nil
	}
	names := lists.Map(missed, func(t evaluation.Target) string { return t.Name })
	return []string{fmt.Sprintf("the traces of %d recorded neurons are flat, or no better than their mean: %s", len(missed), suggest.Some(names))}
}

func checksumOfTargets(set *samples.Set) uint32 {
	sum := crc32.NewIEEE()
	for i := range set.Len() {
		if label := set.Label(i); label >= 0 {
			_ = binary.Write(sum, binary.LittleEndian, int32(label)) // a hash takes all
		} else {
			_ = binary.Write(sum, binary.LittleEndian, set.Targets(i))
		}
	}
	return sum.Sum32()
}
