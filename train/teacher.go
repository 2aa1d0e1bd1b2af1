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

// takeTeacher gives the run's program its teacher, if it has one, and notes what that may have seen.
func (s *State) takeTeacher(data samples.Data) error {
	t := s.config.Teacher
	if t == nil {
		return nil
	}
	known := t.Net.Info
	isSplitAlike := s.splits != nil && slices.Equal(known.SplitsOf(data), s.splits) ||
		data.Schema != nil && known.Schema != nil && slices.Equal(known.Schema.History, data.Schema.History)
	if s.Validation != nil && !isSplitAlike {
		s.note("the teacher may have learned from the validation samples, so their figures may be too good")
	}
	return s.program.Teach(*t)
}

// describeTeacher returns what a checkpoint knows one by.
func describeTeacher(t Teacher) string {
	file, _ := t.Net.MarshalBinary() // one that cannot be saved goes by its settings alone
	t = t.Filled()
	return fmt.Sprintf("%.6x with a share of %v at a temperature of %v", sha256.Sum256(file), t.Share, t.Temperature)
}
