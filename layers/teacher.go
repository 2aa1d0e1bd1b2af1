package layers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/kernel"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A Teacher is a trained network whose answers another learns, besides the labels (Hinton et al. 2015).
// It sees each sample as the student does, with any augmentation.
type Teacher struct {
	Net *Network
	// Share is the part of the loss that is for its answers, above 0 and up to 1. It is 0.9 by default.
	Share float64
	// Temperature divides the logits of both networks in that part, which is then multiplied by its square.
	// It is 4 by default, and does not apply to amounts.
	Temperature float64
}

// Filled returns the teacher with its defaults.
func (t Teacher) Filled() Teacher {
	t.Share, t.Temperature = cmp.Or(t.Share, 0.9), cmp.Or(t.Temperature, 4)
	return t
}

// Check returns an error unless it can teach a student.
func (t Teacher) Check(student *Network) error {
	switch {
	case t.Net == nil || t.Net == student:
		return errors.New("its network is nil or the student itself, want another one")
	case inTiles(student.loss) == nil:
		return fmt.Errorf("the student's loss is %s, from another package: want one of this package's", LossName(student.loss))
	case t.Net.Outputs() != student.Outputs() || t.Net.loss.Head() != student.loss.Head():
		return fmt.Errorf("it has %d %s outputs, want %d %s ones like the student",
			t.Net.Outputs(), t.Net.loss.Head(), student.Outputs(), student.loss.Head())
	}
	return errors.Join(check.Probability("its share", t.Share), check.NotNegative("its temperature", t.Temperature))
}

// Teach adds a teacher to the program's loss, before its first run. The scores that it returns stay those for the labels.
func (p *Program) Teach(t Teacher) error {
	if err := t.Check(p.net); err != nil {
		return fmt.Errorf("the teacher: %w", err)
	}
	if t = t.Filled(); p.net.loss.Head() == Identity {
		t.Temperature = 1
	}
	p.lessons = &lessons{Teacher: t}
	clear(p.variants)
	return nil
}

// lessons are what a teacher has answered.
type lessons struct {
	Teacher
	// answers has, for each sample of a set that has been asked for, a row for each of its scored tokens or steps.
	set     *samples.Set
	answers [][][]float32
	kept    int // values
}

// keptAnswers is the number of values up to which answers are kept for the next epoch.
const keptAnswers = 1 << 25

// prepare asks the teacher for those of some samples that it has not answered yet.
func (l *lessons) prepare(set *samples.Set, rows []int) error {
	if set != l.set || l.kept > keptAnswers {
		l.set, l.answers, l.kept = set, make([][][]float32, set.Len()), 0
	}
	rows = lists.Filter(rows, func(row int) bool { return l.answers[row] == nil })
	if rows == nil {
		return nil
	}
	asked, err := set.Subset(rows)
	if err != nil {
		return err
	}
	answers, err := l.Net.PredictSet(context.Background(), asked)
	if err != nil {
		return fmt.Errorf("the teacher: %w", err)
	}
	for _, answer := range answers {
		l.temper(answer)
		l.kept += len(answer)
	}
	for _, row := range rows {
		n := len(scoredFrames(set, row))
		l.answers[row], answers = answers[:n], answers[n:]
	}
	return nil
}

// temper turns a prediction into that for the logits over the temperature.
func (l *lessons) temper(answer []float32) {
	power := func(p float32) float32 { return float32(math.Pow(float64(p), 1/l.Temperature)) }
	switch l.Net.loss.Head() {
	case Softmax:
		copy(answer, lists.Map(answer, power))
		scale(answer, float32(1/lists.Sum(answer, func(p float32) float64 { return float64(p) })))
	case Logistic:
		copy(answer, lists.Map(answer, func(p float32) float32 { return power(p) / (power(p) + power(1-p)) }))
	}
}

// scoredFrames returns the tokens or steps of a sample that have targets. A sample with one set of outputs has frame 0.
func scoredFrames(set *samples.Set, row int) []int {
	switch {
	case set.Tokens() > 0:
		return lists.Marked(lists.Map(set.TokenLabels(row), func(label int) bool { return label != samples.NoLabel }))
	case set.EveryStep():
		e := set.Extent(row)
		return lists.Indices(e.Steps)[e.Unscored:]
	}
	return []int{0}
}

// fill writes the answers for some samples where a scorer has their targets, for the frames from some first one on.
func (l *lessons) fill(s *scorer, rows []int, first int) {
	clear(s.taught)
	if !s.everyFrame {
		first = 0
	}
	for k, row := range rows {
		tile, frames := kernel.Tile(s.taught, s.frames*s.width, k/kernel.Width), scoredFrames(l.set, row)
		from, _ := slices.BinarySearch(frames, first)
		for i := from; i < len(frames) && frames[i] < first+s.frames; i++ {
			for output, value := range l.answers[row][i] {
				tile[(frames[i]-first)*s.width+output][k%kernel.Width] = value
			}
		}
	}
}

// distill mixes the slope of the teacher's part into that of the labels, on one tile.
func (o *lossOp) distill(y, targets []lanes, tile int) {
	t, own := o.result.teacher, func(batch []lanes) []lanes { return kernel.Tile(batch, o.width, tile) }
	loss := map[Head]tileLoss{Softmax: CrossEntropy, Logistic: BinaryCrossEntropy, Identity: inTiles(o.loss)}[o.loss.Head()]
	soft := make([]lanes, o.width)
	o.result.measureTile(&o.scope.Run, loss, soft, scaled(own(y), float32(1/t.Temperature)), own(o.result.taught), tile)
	if weighted, ok := o.loss.(WeightedCrossEntropy); ok && weighted.Weights != nil {
		weighSamples(soft, own(targets), weighted.Weights)
	}
	slope := kernel.Floats(own(o.slope))
	for i, s := range kernel.Floats(soft) {
		slope[i] = float32(1-t.Share)*slope[i] + float32(t.Share*t.Temperature)*s
	}
}

// weighSamples multiplies each sample's slope by the weight of its class, since the loss is divided by the sum of those.
func weighSamples(slope, targets []lanes, weights []float32) {
	for first := 0; first < len(slope); first += len(weights) { // each token or step
		for lane := range kernel.Width {
			var weight float32
			for class, w := range weights {
				weight += w * targets[first+class][lane]
			}
			for class := range weights {
				slope[first+class][lane] *= weight
			}
		}
	}
}
