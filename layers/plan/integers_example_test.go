package plan_test

import (
	"fmt"
	"log"

	"github.com/coppice-ml/coppice/layers/ops"
	"github.com/coppice-ml/coppice/layers/plan"
)

// A graph may have several inputs and outputs, of floats or integers. This one looks up a row, and adds it to a second input.
func ExamplePlan_Eval() {
	var b ops.Builder
	id, x := b.Graph.Input(ops.Samples(1).WithElem(ops.Int64)), b.Graph.Input(ops.Samples(2))
	table := ops.NewConstant(ops.Dense([]float32{1, 2, 10, 20}, 2, 2))
	row := b.Flatten(b.Add(ops.Lookup{}, id, table))
	sum := b.Add(ops.Binary{Operator: ops.Add}, row, x)
	if err := b.Err(); err != nil {
		log.Fatal(err)
	}
	p, err := plan.New(b.Graph.For(row, sum), plan.Options{})
	if err != nil {
		log.Fatal(err)
	}
	out, err := p.Eval(ops.Tensor{Shape: []int{1, 1}, Ints: []int64{1}}, ops.Dense([]float32{3, 4}, 1, 2))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out[0].Floats, out[1].Floats)
	// Output: [10 20] [13 24]
}
