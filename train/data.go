package train

import (
	"fmt"
	"maps"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/layers"
)

// settleOutputs lets the data say what those of an imported network are: logits for each token, or one for two classes.
func settleOutputs(net *layers.Network, set *samples.Set) error {
	if imported, _ := net.Source(); imported != nil && set != nil && set.Tokens() > 0 {
		return net.SetTokens(set.Tokens())
	}
	if set == nil || !defaults.MayGiveLogit(net) || !defaults.HasTwoClasses(set) {
		return nil
	}
	return net.SetLoss(layers.BinaryCrossEntropy)
}

func checkData(net *layers.Network, data samples.Data) error {
	for i, set := range []*samples.Set{data.Train, data.Validation, data.Test} {
		if err := net.Accepts(set); err != nil && (set != nil || i == 0) {
			return fmt.Errorf("%s set: %w", []string{"training", "validation", "test"}[i], err)
		}
	}
	return checkHistory(net, data)
}

// holdOut splits a validation set off the training set, unless the data brings one.
// A network that learned from this data before keeps its split, so that it is never
// validated on what it was trained on; only further samples are split anew.
func (s *State) holdOut(data samples.Data, share float64, c Config) error {
	if data.Validation != nil || data.Schema != nil && share == Off {
		return s.divide(data, nil, c)
	}
	splits, end, n := s.Net.Info.SplitsOf(data), 0, data.Len()
	if splits == nil {
		splits = teachersSplits(c.Teacher, data, share)
	}
	if len(splits) > 0 {
		end = splits[len(splits)-1].End
	} else if share != Off && s.Net.Info.Landmarks.AreIn(data.Train) {
		s.warnings = append(s.warnings, "the network has learned from some of these samples in another order, so its validation "+
			"figures are too good: want new samples only at the end, or a Data.Validation that it has not learned from")
	}
	if share == Off {
		s.splits = []samples.Split{{End: max(end, n)}}
		return s.divide(data, nil, c)
	}
	if end < n {
		splits = append(splits, samples.Split{End: n, Share: share, Seed: c.Seed})
	}
	if err := s.divide(data, splits, c); err != nil {
		return err
	}
	if tables := s.Net.Info.Schema; s.Validation != nil && tables != nil && tables.Pixels != nil && data.Schema == nil {
		if unseen := tables.Unseen(samples.Rows{Set: s.Validation}); unseen.Tainted {
			s.Validation = nil
		} else {
			s.Validation = unseen.Set
		}
	}
	s.splits = splits
	return nil
}

// describeData notes in the network what it learns from, and what is held out.
func (s *State) describeData(data samples.Data) {
	s.Net.Describe(data)
	s.Net.Info.Read = s.Net.Info.Read.With(s.Train)
	s.Validation, s.tested = s.unread("validation", s.Validation), s.unread("test", s.tested)
	if s.splits == nil {
		return
	}
	learned := map[string][]samples.Split{}
	maps.Copy(learned, s.Net.Info.Learned)
	learned[data.Name], s.Net.Info.Learned = s.splits, learned
	if data.Name == "" && data.Source == nil && s.splits[len(s.splits)-1].End == data.Len() {
		s.Net.Info.Landmarks = samples.LandmarksOf(data.Train)
	}
}

// unread returns the windows of a text that the network does not train on, now or before. Any other set stays as it is.
func (s *State) unread(name string, set *samples.Set) *samples.Set {
	unseen := s.Net.Info.Read.Unseen(set)
	if unseen.HeldOut {
		s.note("left out %d of the %d %s windows, whose text the model trains or has trained on",
			set.Len()-unseen.Len(), set.Len(), name)
	}
	if unseen.Tainted {
		const format = "the model trains or has trained on the text of all %s windows, so their figures are too good"
		s.warnings = append(s.warnings, fmt.Sprintf(format, name))
	}
	return unseen.Set
}

func checkAugmentation(a samples.Augmentation, shape []int) error {
	switch {
	case a == samples.Augmentation{}:
		return nil
	case len(shape) < 2:
		return fmt.Errorf("the samples have the shape %v, want a height and a width to crop or flip", shape)
	case a.Crop >= slices.Min(shape[len(shape)-2:]):
		return fmt.Errorf("the crop is %d, want less than the height and width of the shape %v", a.Crop, shape)
	}
	return nil
}
