package method_test

import (
	"fmt"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/method"
)

var makers = method.Makers[string]{"demo": func(s *method.Settings) string {
	every, share := s.Int("every", 100, method.AtLeast(1), "steps"), s.Float("share", 0.3, method.Share(), "of the edges")
	s.Require(every > 1 || share < 1, "it cannot swap all edges at each step")
	return fmt.Sprint(every, share, s.Bool("loud", false, ""), " ", s.Choice("by", []string{"chance", "gradient"}, ""))
}}

func Example() {
	fmt.Println(makers["demo"](nil))
	fmt.Println(makers.Make("demo", "every=50", "loud=true", "by=Gradient"))
	// Output:
	// 100 0.3 false chance
	// 50 0.3 true gradient <nil>
}

func TestAWrongSettingIsNamed(t *testing.T) {
	for setting, want := range map[string]string{
		"every=0": `demo.every is "0", want a whole number, 1 or more`, "every=1.5": "whole number", "every": `is ""`,
		"share=NaN": "want 0 to 1", "loud=yes": "true or false", "by=luck": "chance or gradient", "evry=3": "every",
	} {
		Fails(t, Err(makers.Make("demo", setting)), want)
	}
	Fails(t, Err(makers.Make("demo", "every=1", "share=1")), "demo: it cannot")
	Fails(t, Err(makers.Make("dem")), "demo")
}
