package cli_test

import (
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/internal/files"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// Each run was made by the release of its format version, which also wrote its predictions. The tables are made up.
// Those of version 2 have what a new model now asks about: two spellings, a count of the rows, and repeated times.
func TestStoredTablesAnswerAsBeforeAndResume(t *testing.T) {
	inCopyOf(t, "stored")
	for _, run := range []string{"quirks-v2", "shops-v2", "quirks-v3", "shops-v3"} {
		var want []float64
		OK(t, files.ReadJSON(run+".json", &want))
		var stored struct {
			Loss float64 `json:"test_loss"`
		}
		OK(t, files.ReadJSON(run+"/result.json", &stored))
		table, _, _ := strings.Cut(run, "-")
		Near(t, run, predicted(t, run+" "+table+".csv"), want, 1e-5)
		Near(t, run+"'s loss", []float64{result(t, "eval "+run)["test_loss"].(float64)}, []float64{stored.Loss}, 1e-5)
		if r := result(t, "train --resume --epochs 3 --out "+run); r["epochs"] != 3.0 {
			t.Errorf("%s resumes to epoch %v, want 3", run, r["epochs"])
		}
	}
}

// The model is PyTorch's mean of some embeddings under a mask, and so are the probabilities. Its archive has the arrays
// in another order.
func TestAStoredImportTakesItsInputsByName(t *testing.T) {
	inCopyOf(t, "stored")
	var want []float64
	OK(t, files.ReadJSON("words-v3.json", &want))
	Near(t, "the probabilities", predicted(t, "words-v3.safetensors words.npz"), want, 1e-5)

	result(t, "train --start words-v3.safetensors --data words.npz --epochs 2 --prune lamp --density 0.8 --out run")
	if got := predicted(t, "run words.npz"); len(got) != 2*60 {
		t.Errorf("there are %d outputs, want those of the archive's two classes for 60 rows", len(got))
	}
	result(t, "eval run")
	result(t, "train --resume --epochs 3 --out run")
}
