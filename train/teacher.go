package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/layers"
)

// A Teacher is a trained network whose answers a run learns, besides the labels.
type Teacher = layers.Teacher

// CheckTeacher returns an error unless a teacher suits a student and its data. It must not have learned from a table's test rows.
func CheckTeacher(t Teacher, student *layers.Network, data samples.Data) error {
	err := t.Check(student)
	if err == nil && t.Net.Info.Schema != nil && data.Test != nil && t.Net.Info.Schema.IsTainted(data.Test) {
		err = errors.New("it has learned from rows that are to test the student: want one with the same test rows, or other rows to test on")
	}
	for _, set := range []*samples.Set{data.Train, data.Test} {
		if err == nil && set != nil {
			err = t.Net.Accepts(set)
		}
	}
	if err == nil && data.Train.IsText() && !slices.Equal(t.Net.Info.Classes, data.Train.Classes()) {
		err = fmt.Errorf("it knows the tokens %.200q, want those of the text", t.Net.Info.Classes)
	}
	if err == nil && t.Net.Info.Read != nil {
		test := student.Info.Read.With(data.Train).Unseen(data.Test)
		if unseen := t.Net.Info.Read.Unseen(test.Set); !test.Tainted && (unseen.HeldOut || unseen.Tainted) {
			err = errors.New("it has trained on the text that is to test the student, want one that has not")
		}
	}
	if err != nil {
		return fmt.Errorf("the teacher: %w", err)
	}
	return nil
}

// teachersSplits returns how a teacher, which may be nil, has split the data, if it held out that share. With those, the student is
// validated on samples that neither has learned from.
func teachersSplits(t *Teacher, data samples.Data, share float64) []samples.Split {
	if t == nil {
		return nil
	}
	splits := t.Net.Info.SplitsOf(data)
	if slices.ContainsFunc(splits, func(split samples.Split) bool { return split.Share != share }) {
		return nil
	}
	return splits
}

// takeTeacher gives the run's program its teacher, if it has one, and warns of what that may have seen.
func (s *State) takeTeacher(data samples.Data) error {
	t := s.config.Teacher
	if t == nil {
		return nil
	}
	known := t.Net.Info
	splits := known.SplitsOf(data)
	isSplitAlike := splits != nil && slices.Equal(splits, s.splits[:min(len(splits), len(s.splits))]) ||
		data.Schema != nil && known.Schema != nil && slices.Equal(known.Schema.History, data.Schema.History)
	if s.Validation != nil && !isSplitAlike {
		s.warnings = append(s.warnings, "the teacher may have learned from the validation samples, so their figures may be too good: "+
			"want one that has held out as many of these samples")
	}
	s.Net.Info.Schema = s.Net.Info.Schema.Taught(known.Schema)
	return s.program.Teach(*t)
}

// describeTeacher returns what a checkpoint knows one by.
func describeTeacher(t Teacher) string {
	file, _ := t.Net.MarshalBinary() // one that cannot be saved goes by its settings alone
	t = t.Filled()
	return fmt.Sprintf("%.6x with a share of %v at a temperature of %v", sha256.Sum256(file), t.Share, t.Temperature)
}
