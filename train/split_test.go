package train_test

import (
	"slices"
	"testing"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/layers"
	"github.com/coppice-ml/coppice/train"
)

// splitOf trains for an epoch, and returns the first feature of each sample in the two parts.
func splitOf(t *testing.T, net *layers.Network, set *datasets.Set, c train.Config) (trained, held []float32, r train.Result) {
	firsts := func(s *datasets.Set) []float32 {
		return lists.Map(lists.Indices(s.Len()), func(i int) float32 { return s.Sample(i)[0] })
	}
	c.Epochs, c.Validation = 1, 0.1
	c.Callbacks = []train.Callback{train.Func(func(_ train.Event, s *train.State) error {
		trained, held = firsts(s.Train), firsts(s.Validation)
		return nil
	})}
	r = Must(train.Fit(t.Context(), net, datasets.Data{Train: set}, c))
	return trained, held, r
}

func TestANetworkIsNotValidatedOnWhatItLearnedFromInMemory(t *testing.T) {
	all, net := blobs(300).Train, newNet(0.1)
	var learned []float32
	for i, size := range []int{200, 201, 300, 150, 300} {
		trained, held, r := splitOf(t, net, Must(all.Subset(lists.Indices(size))), train.Config{Seed: uint64(i)})
		leaked := lists.Filter(held, func(x float32) bool { return slices.Contains(learned, x) })
		if len(leaked) > 0 || len(held) < size/20 || r.Warnings != nil {
			t.Errorf("of %d samples, %d are held out and %d of those were learned; the warnings are %q", size, len(held), len(leaked), r.Warnings)
		}
		learned, net = append(learned, trained...), Must(layers.Unmarshal(Must(net.MarshalBinary())))
	}
	_, _, r := splitOf(t, net, Must(all.Subset(Rand(1).Perm(300))), train.Config{})
	wantWarning(t, r, "in another order")
	if _, held, r := splitOf(t, net, blobs(1).Test, train.Config{}); len(held) != 10 || r.Warnings != nil {
		t.Errorf("of 100 other samples, %d are held out, with the warnings %q: want 10 and none", len(held), r.Warnings)
	}
}

func TestAStudentIsValidatedOnWhatItsTeacherHeldOut(t *testing.T) {
	set, teacher := blobs(200).Train, newNet(1)
	_, want, _ := splitOf(t, teacher, set, train.Config{Seed: 1})
	_, got, r := splitOf(t, newNet(0.1), set, train.Config{Seed: 2, Teacher: &train.Teacher{Net: teacher}})
	if !slices.Equal(got, want) || r.Warnings != nil {
		t.Errorf("the student holds out %v with the warnings %q, want %v and none", got, r.Warnings, want)
	}
	Must(train.Fit(t.Context(), teacher, datasets.Data{Train: set}, train.Config{Epochs: 1, Validation: train.Off}))
	_, _, r = splitOf(t, newNet(0.1), set, train.Config{Teacher: &train.Teacher{Net: teacher}})
	wantWarning(t, r, "the teacher may have learned from the validation samples")
}
