package cli_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestLearningAText(t *testing.T) {
	t.Chdir(t.TempDir())
	const verse = "übe,übt;x"
	OK(t, os.WriteFile("verse.txt", []byte(strings.Repeat(verse, 250)), 0o644))
	trained := result(t, "train --model gpt --data verse.txt --batch 2 --epochs 6 --warmup 10 --out run")
	if trained["test_loss"].(float64) > 0.3 || trained["test_samples"] != 224.0 {
		t.Errorf("the test loss is %v on %v characters, want under 0.3 on all 224 that follow another in the last tenth",
			trained["test_loss"], trained["test_samples"])
	}
	Near(
		t,
		"the loss of eval",
		[]float64{result(t, "eval run")["test_loss"].(float64)},
		[]float64{trained["test_loss"].(float64)},
		0,
	)
	got := result(t, "predict run --prompt "+verse+" --temperature 0 --length 90")["continuation"]
	if want := strings.Repeat(verse, 10); got != want {
		t.Errorf("the text goes on with %q, want %q", got, want)
	}
	result(t, "export run verse.onnx")
	result(t, "bench predict run --seconds 0.01 --repeats 1")
	result(t, "train --start run --epochs 1 --prune one-shot --density 0.05 --compact --out thin")

	OK(t, os.WriteFile("other.txt", []byte(strings.Repeat("übt\n", 500)), 0o644))
	OK(t, os.WriteFile("latin.txt", []byte("gut\n\xfcber"), 0o644))
	OK(t, os.WriteFile("short.txt", []byte(verse), 0o644))
	refused(t, "train --start run --data other.txt", 1, `line 1 has the character '\n'`)
	refused(t, "train --model gpt --data latin.txt", 1, "line 2 has the byte 0xfc, want text in UTF-8")
	refused(t, "train --model gpt --data short.txt", 1, "there are 9 characters")
	refused(t, "train --model gpt", 2, "want a file of text")
	refused(t, "predict run --prompt y", 1, "the character 'y'")
	refused(t, "predict run verse.txt", 2, "want --prompt")
	refused(t, "predict run verse.txt --length 3", 2, "--prompt")
	refused(t, "predict run --prompt gut --csv", 2, "--csv")
}

func TestATextIsNeverTestedOnWhatTheModelHasRead(t *testing.T) {
	t.Chdir(t.TempDir())
	var text []byte
	for random := Rand(1); len(text) < 3000; {
		text = append(text, "ab\n"[random.IntN(3)])
	}
	write := func(name string, text []byte) { OK(t, os.WriteFile(name, text, 0o644)) }
	write("first.txt", text[:2000])
	write("part.txt", text[7:1500])
	write("grown.txt", text[7:])
	write("windows.txt", []byte(strings.ReplaceAll(string(text[:2000]), "\n", "\r\n")))
	first := result(t, "train --model gpt --data first.txt --epochs 1 --out first")
	if r := result(t, "eval first --data windows.txt"); r["test_loss"] != first["test_loss"] {
		t.Errorf("the text with other line ends has the loss %v, want %v", r["test_loss"], first["test_loss"])
	}
	if r := result(t, "eval first --data part.txt"); r["has_training_rows"] != true {
		t.Errorf("a part of the training text passes for a test: %v", r)
	}
	r := result(t, "train --start first --data grown.txt --validation 0.5 --epochs 1 --out grown")
	if got := r["validation_samples"].(float64); got == 0 || got > 3000-1800-300 {
		t.Errorf("%v characters are validated on, want only some of those that are new: %v", got, r["notes"])
	}
}

func TestAnImportedModelOfIDsIsTimed(t *testing.T) {
	inCopyOf(t, "models")
	result(t, "import ids.onnx ids.safetensors")
	if r := result(t, "bench predict ids.safetensors --seconds 0.01 --repeats 1"); r["us_per_call"].(float64) <= 0 {
		t.Errorf("a call takes %v µs", r["us_per_call"])
	}
}
