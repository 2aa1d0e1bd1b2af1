// Plugin is the whole coppice command with methods of its own, in a module of its own:
//
//	go run . train --layer gated --loss focal --optimizer lion --init unit-sums --prune curvature --density 0.05
package main

import (
	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/evo"
	"github.com/coppice-ml/coppice/evo/es"
	"github.com/coppice-ml/coppice/experiment"
)

func main() { cli.Main(withPlugIns()) }

func withPlugIns() experiment.Catalog {
	catalog := experiment.Builtin()
	catalog.Strategies.Add("lookahead", lookahead)
	catalog.Strategies.Add("halving", halving{})
	catalog.Strategies.Add("curvature", curvature)
	catalog.Strategies.Define("srigl", newSRigL)
	catalog.Strategies.Define("blend", newBlend)
	catalog.Strategies.Add("gates", gating)
	catalog.Initializers.Add("phew", phew{})
	catalog.Initializers.Add("signs", signs)
	catalog.Initializers.Add("unit-sums", unitSums{})
	catalog.Optimizers["lion"] = experiment.Optimizer(3e-4, lion) // with its default rate
	catalog.Models["wide-and-deep"] = wideAndDeep
	catalog.Tasks["echo"] = echo{}
	catalog.Conditions["flips"] = evo.Config{Mutations: []evo.Mutation{evo.WeightMutation{}, flip{}}, Selection: duels{}}
	catalog.Methods["climber"] = func(s experiment.EvoSpec) es.Method { return climber{s.Sigma} }
	return catalog
}
