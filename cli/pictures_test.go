package cli_test

import (
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

// stripes moves the test to a new folder, with pictures of three classes in "stripes".
func stripes(t *testing.T) {
	t.Chdir(t.TempDir())
	for i := range 150 {
		dir := filepath.Join("stripes", []string{"top", "middle", "bottom"}[i%3])
		OK(t, os.MkdirAll(dir, 0o755))
		f := Must(os.Create(filepath.Join(dir, fmt.Sprint(i, ".png"))))
		OK(t, png.Encode(f, &image.Gray{Pix: stripe(1+3*(i%3), uint64(i)), Stride: 28, Rect: image.Rect(0, 0, 28, 28)}))
		OK(t, f.Close())
	}
}

func label(t *testing.T, line string) any {
	return result(t, "predict "+line)["predictions"].([]any)[0].(map[string]any)["label"]
}

func TestFromAFolderToONNXAndBack(t *testing.T) {
	stripes(t)
	r := result(t, "train --data stripes --crop 1 --flip --multiply-adds 100000 --out run")
	if r["model"] != "lenet-5" || r["test_accuracy"] != 1.0 || r["test_samples"] != 30.0 || r["multiply_adds"].(float64) > 100000 {
		t.Errorf("the result is %v", r)
	}
	if e := result(t, "eval run"); e["samples"] != 30.0 || e["held_out"] != true {
		t.Errorf("eval gives %v, want the 30 held-out pictures", e)
	}
	result(t, "export run net.onnx")
	if back := result(t, "import net.onnx back.safetensors"); back["edges"] != r["edges"] || label(t, "back.safetensors stripes/top/0.png") != "top" {
		t.Errorf("the import is %v", back)
	}
	tuned := result(t, "train --start back.safetensors --data stripes --prune neurons --multiply-adds 60000 --compact --out small")
	if tuned["multiply_adds"].(float64) > 60000 || label(t, "small stripes/middle/1.png") != "middle" {
		t.Errorf("the result is %v", tuned)
	}
	refused(t, "train --data stripes --crop 28", 1, "the crop is 28")
	refused(t, "train --data stripes --picture-size 8", 2, "fits into")
	refused(t, "train --data stripes --norm batch", 2, "MLP")
	refused(t, "import net.onnx other.safetensors --classes a,b", 2, "3 outputs")
}

func TestAResumedResNetEqualsAnUnbrokenOne(t *testing.T) {
	stripes(t)
	const line = "train --data stripes --picture-size 10x8 --model resnet-20 --crop 2 --flip --schedule constant"
	result(t, line+" --epochs 1 --threads 1 --out parts")
	parts := result(t, "train --resume --epochs 2 --out parts")
	unbroken := result(t, line+" --epochs 2")
	if parts["test_loss"] != unbroken["test_loss"] {
		t.Errorf("the losses are %v and %v", parts["test_loss"], unbroken["test_loss"])
	}
}
