package experiment

import (
	"fmt"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/evaluation"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// maxFolds bounds the list of a run's files.
const maxFolds = 1000

func (s *Spec) checkFolds() error {
	if s.Folds < 2 || s.Folds > maxFolds {
		return fmt.Errorf("--folds is %d, want 2 to %d", s.Folds, maxFolds)
	}
	return nil
}

// foldFile names the checkpoint of a fold, counted from 0.
func foldFile(fold int) string { return fmt.Sprintf("fold-%d.safetensors", fold+1) }

func (s Spec) foldFiles() []string { return lists.Map(lists.Indices(s.Folds), foldFile) }

// crossValidate runs the recipe on each fold of the table. A fold has a checkpoint of its
// own, so a resumed run only scores those again that it has finished.
func (t training) crossValidate() (*evaluation.CrossValidation, error) {
	if t.Folds == 0 {
		return nil, nil
	}
	fresh := *t.resolver
	fresh.checkpoint, fresh.notes = nil, new(notebook) // the run's own notes are not to be repeated
	o := fresh.tableOptions()
	o.Folds, o.TestShare, o.TestFile, o.TestTarget = t.Folds, 0, "", ""
	folds, err := evaluation.CrossValidate(t.ctx, t.Data, o, func(fold int, data datasets.Data) (_ *layers.Network, err error) {
		t.notes.say("fold %d of %d", fold+1, t.Folds)
		if fresh.data, err = fresh.limited(data); err != nil {
			return nil, err
		}
		net, err := fresh.network()
		if err != nil {
			return nil, err
		}
		config, err := fresh.tunedConfig()
		if err != nil {
			return nil, err
		}
		_, err = train.Fit(t.ctx, net, fresh.data, t.keeping(config, foldFile(fold)))
		return net, err
	})
	return &folds, err
}
