package cli_test

import (
	"os"
	"reflect"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestPruningRefreshesBatchNormalizationOnTheModelsOwnData(t *testing.T) {
	inCopyOf(t, "tables")
	result(t, "train --data zip.csv --target y --norm batch --epochs 3 --out run")
	byDefault := result(t, "prune run default.safetensors --density 0.3")
	given := result(t, "prune run given.safetensors --density 0.3 --data zip.csv")
	if byDefault["warnings"] != nil || byDefault["after"] == nil || !reflect.DeepEqual(byDefault["after"], given["after"]) {
		t.Errorf("without --data the result is %v, want %v", byDefault, given)
	}
	OK(t, os.Remove("zip.csv"))
	if r := result(t, "prune run stale.safetensors --density 0.3"); r["warnings"] == nil {
		t.Error("without any data there is no warning")
	}
}
