package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/experiment"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestStartGivesOtherClassesANewHead(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name string, classes ...string) {
		writeTable(t, name, "x,noise,side,kind", 300, func(i int) string {
			class := i % len(classes)
			return fmt.Sprintf("%v,%v,%s,%s", float32(class)+Rand(uint64(i)).Float32()/2, Rand(uint64(i+999)).Float32(),
				[]string{"left", "right"}[min(class, 1)], classes[class])
		})
	}
	write("old.csv", "a", "b", "c")
	write("fewer.csv", "a", "b")
	write("more.csv", "a", "b", "z", "d")
	write("renamed.csv", "p", "q", "r")
	first := result(t, "train --data old.csv --target kind --ignore side --class-weights balanced --epochs 30 --out old")
	for flags, want := range map[string]string{
		"fewer.csv": "[a b c]", "more.csv": "[a b d z]", "renamed.csv": "[p q r]", "old.csv --target side": "[left right]",
	} {
		r := result(t, "train --overwrite --start old --epochs 60 --out new --data "+flags)
		net := Must(experiment.LoadModel("new"))
		if got := fmt.Sprint(net.Info.Classes); got != want || r["test_accuracy"].(float64) < 0.95 {
			t.Errorf("%s gives the classes %s and the accuracy %v, want %s and nearly 1", flags, got, r["test_accuracy"], want)
		}
		if isNoted := strings.Contains(fmt.Sprint(r["notes"]), "new last layer"); isNoted != (want != "[a b c]") {
			t.Errorf("%s gives the notes %v", flags, r["notes"])
		}
		if strings.HasPrefix(flags, "old") && r["test_samples"] != first["test_samples"] {
			t.Errorf("there are %v test rows, want the %v that the model has not learned from", r["test_samples"], first["test_samples"])
		}
		Near(t, flags, []float64{result(t, "eval new")["test_loss"].(float64)}, []float64{r["test_loss"].(float64)}, 1e-6)
		result(t, "train --resume --epochs 61 --out new")
	}
	refused(t, "train --start old --data old.csv --target x", 1, `want the model's ["kind"]`)
}
