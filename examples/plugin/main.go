// Plugin is the whole coppice command with methods of its own, in a module of its own:
//
//	go run . train --layer gated --loss focal --optimizer lion --init unit-sums --prune curvature --density 0.05
package main

import (
	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
)

func main() {
	catalog := experiment.Builtin()
	catalog.Strategies.Add("lookahead", lookahead)
	catalog.Strategies.Add("halving", halving{})
	catalog.Strategies.Add("curvature", curvature)
	catalog.Strategies.Define("srigl", newSRigL)
	catalog.Initializers.Add("phew", phew{})
	catalog.Initializers.Add("signs", signs)
	catalog.Initializers.Add("unit-sums", unitSums{})
	catalog.Optimizers["lion"] = experiment.Optimizer(3e-4, lion)
	cli.Main(catalog)
}
