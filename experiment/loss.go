package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/datasets/samples"
	"github.com/coppice-ml/coppice/internal/check"
	"github.com/coppice-ml/coppice/internal/defaults"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/internal/setting"
	"github.com/coppice-ml/coppice/internal/suggest"
	"github.com/coppice-ml/coppice/layers"
)

// lossNames returns the values of --loss. Weights and smoothing have flags of their own.
func lossNames() []string {
	losses := layers.Losses()
	delete(losses, layers.LossName(layers.WeightedCrossEntropy{}))
	return slices.Sorted(maps.Keys(losses))
}

// earlierLoss returns the loss of the model of --start or --from, if that learned targets like this run's.
func (r *resolver) earlierLoss() layers.Loss {
	net := r.earlier
	if net == nil || r.needsHead() {
		return nil
	}
	if r.builds() && (net.Outputs()/max(net.Info.Tokens, 1) != r.facts.outputs || (net.Info.Classes != nil) != r.facts.isClasses) {
		return nil
	}
	return net.Loss()
}

func (r *resolver) earlierWeighting() layers.WeightedCrossEntropy {
	weighting, _ := r.earlierLoss().(layers.WeightedCrossEntropy)
	return weighting
}

// takesForLogit reports whether the one output of an imported model is to tell two classes apart.
func (r *resolver) takesForLogit() bool {
	return !r.builds() && r.earlier != nil && r.facts.hasTwoClasses && defaults.MayGiveLogit(r.earlier)
}

func (r *resolver) defaultLoss() any {
	if r.takesForLogit() {
		return layers.BinaryCrossEntropy
	}
	switch earlier := r.earlierLoss(); earlier.(type) {
	case nil:
	case layers.WeightedCrossEntropy:
		return layers.CrossEntropy
	default:
		return layers.LossName(earlier)
	}
	if r.facts.isClasses {
		return layers.CrossEntropy
	}
	return layers.SquaredError
}

func (r *resolver) defaultDelta() any {
	if huber, ok := r.earlierLoss().(layers.Huber); ok {
		return cmp.Or(huber.Delta, 1)
	}
	return nil // known once the data is read
}

func (r *resolver) defaultClassWeights() any {
	return cmp.Or(strings.Join(lists.Map(r.earlierWeighting().Weights, func(w float32) string { return fmt.Sprint(w) }), ":"), setting.None)
}

// loss returns the loss that the recipe names.
func (r *resolver) loss() (layers.Loss, error) {
	loss, err := find("loss", r.Loss, layers.Losses())
	if err != nil {
		return nil, err
	}
	if _, isHuber := loss.(layers.Huber); isHuber {
		return r.huber(), nil
	}
	if earlier := r.earlierLoss(); r.Loss != string(layers.CrossEntropy) && earlier != nil && layers.LossName(earlier) == r.Loss {
		return earlier, nil // with its settings
	}
	if r.LabelSmoothing == 0 && cmp.Or(r.ClassWeights, setting.None) == setting.None {
		return loss, nil
	}
	weights, err := r.classWeights()
	return layers.WeightedCrossEntropy{Smoothing: r.LabelSmoothing, Weights: weights}, check.Usage(err)
}

func (r *resolver) huber() layers.Huber {
	if r.HuberDelta > 0 {
		return layers.Huber{Delta: r.HuberDelta}
	}
	delta := defaults.HuberDelta(r.data.Train)
	r.notes.add("Huber's delta is %.4g, the deviation of the training targets", delta)
	return layers.Huber{Delta: delta}
}

func (r *resolver) classWeights() (weights []float32, err error) {
	set := r.data.Train
	switch given := setting.ParseNumbers(r.ClassWeights); {
	case r.ClassWeights == setting.None:
		return nil, nil
	case r.ClassWeights == "balanced":
		weights = balancedWeights(set.Scored())
	case len(given) == set.Outputs():
		weights = lists.Map(given, func(w float64) float32 { return float32(w) })
	default:
		return nil, fmt.Errorf("--class-weights is %q, want none, balanced, or %d numbers between colons, for %s",
			r.ClassWeights, set.Outputs(), suggest.Some(r.classNames()))
	}
	named := lists.Map(lists.Indices(len(weights)), func(i int) string { return fmt.Sprintf("%s %.3g", r.classNames()[i], weights[i]) })
	r.notes.add("class weights: %s", suggest.Some(named))
	return weights, nil
}

func (r *resolver) classNames() []string {
	if classes := r.data.Train.Classes(); classes != nil {
		return classes
	}
	return samples.ColumnNames(r.data.Schema.Targets) // soft targets come from a table
}

// balancedWeights makes each class count as much in all, as scikit-learn does.
func balancedWeights(set *samples.Set) []float32 {
	counts := make([]float64, set.Outputs())
	for i := range set.Len() {
		if label := set.Label(i); label >= 0 {
			counts[label]++
		}
		for class, share := range set.Targets(i) {
			counts[class] += float64(share)
		}
	}
	return lists.Map(counts, func(n float64) float32 { return float32(float64(set.Len()) / float64(len(counts)) / max(n, 1)) })
}

// changeLoss gives the model of --start the recipe's loss.
func (r *resolver) changeLoss(net *layers.Network) error {
	loss, err := r.loss()
	if err != nil {
		return err
	}
	if r.takesForLogit() {
		if loss.Head() != layers.Logistic {
			return fmt.Errorf("--loss is %s, want %s for two classes and a model with one output",
				r.Loss, layers.BinaryCrossEntropy)
		}
		return net.SetLoss(loss)
	}
	if had := net.Loss().Head(); had != loss.Head() && net.Info.Classes == nil && (had == layers.Identity || loss.Head() == layers.Identity) {
		return fmt.Errorf("--loss %s is for %s outputs, and the model has %s outputs", r.Loss, loss.Head(), had)
	}
	return net.SetLoss(loss)
}
