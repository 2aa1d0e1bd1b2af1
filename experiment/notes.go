package experiment

import (
	"fmt"
	"math"
	"slices"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/internal/lists"
)

// A notebook collects what a run has chosen or left out for the user, and shows it as it comes.
type notebook struct {
	show  func(string) // may be nil
	lines []string
}

func (n *notebook) add(format string, args ...any) {
	n.lines = append(n.lines, fmt.Sprintf(format, args...))
	n.say("%s", n.lines[len(n.lines)-1])
}

// say shows what is stored in another form.
func (n *notebook) say(format string, args ...any) {
	if n.show != nil {
		n.show(fmt.Sprintf(format, args...))
	}
}

// chanceWarning returns a text if a result is no better than ignoring the input would give, or else "".
func chanceWarning(r Result, test *datasets.Set) string {
	all := lists.Indices(test.Len())
	if test.Classes() == nil {
		const explained = 0.02 // of the variance, which chance may give
		if variance := test.Variance(all); variance > 0 && *r.TestRMSE >= math.Sqrt((1-explained)*variance) {
			return fmt.Sprintf("the model is at chance: always predicting the mean has an RMSE of %.4g", math.Sqrt(variance))
		}
		return ""
	}
	counts := make([]int, test.Outputs())
	for _, i := range all {
		counts[test.Label(i)]++
	}
	n, accuracy := float64(test.Len()), *r.TestAccuracy
	chance := float64(slices.Max(counts)) / n
	if chance == 1 || accuracy == 1 || accuracy > chance+2*math.Sqrt(chance*(1-chance)/n) {
		return ""
	}
	guessing := fmt.Sprintf("as far as %d test samples can tell: always guessing the commonest class gives %.1f%%", test.Len(), 100*chance)
	if ranksWell(r.TestAUC, counts) {
		return "the AUC is above chance but the accuracy is not, " + guessing + "; --class-weights balanced favors the rare classes"
	}
	return "the model is at chance, " + guessing
}

// ranksWell reports whether an AUC lies three deviations above that of a guess, by Mann and Whitney's variance for the rarest class.
func ranksWell(auc *float64, counts []int) bool {
	counts = lists.Filter(counts, func(count int) bool { return count > 0 })
	all, rarest := float64(lists.Sum(counts, func(count int) int { return count })), float64(slices.Min(counts))
	return auc != nil && *auc > 0.5+3*math.Sqrt((all+1)/(12*rarest*(all-rarest)))
}

// unlearned returns the classes that some test sample has, and no training sample.
func unlearned(data datasets.Data) []string {
	classes := data.Train.Classes()
	if classes == nil {
		return nil
	}
	missing := make([]bool, len(classes))
	for _, set := range []*datasets.Set{data.Test, data.Train} {
		scored := set.Scored()
		for i := range scored.Len() {
			missing[scored.Label(i)] = set == data.Test
		}
	}
	return lists.Pick(classes, lists.Marked(missing))
}
