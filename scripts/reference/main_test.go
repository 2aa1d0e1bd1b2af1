package main

import (
	"os"
	"strings"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestThePageFollowsTheCode(t *testing.T) {
	text := string(Must(page("../..")))
	if text != string(Must(os.ReadFile("../../"+path))) {
		t.Errorf("%s is out of date: run go run ./scripts/reference", path)
	}
	for _, want := range []string{"| `lenet-5` | MNIST | 430,500 | 2,293,000 |", "`until=0.75`", "| `Conv` |", "| Edges in a layer | 2³¹ - 1 |"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
