// Plugin is the whole coppice command with a strategy and an initializer of its
// own, in a module of its own:
//
//	go run . train --prune movement --init signs --density 0.05
package main

import (
	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
)

func main() {
	catalog := experiment.Builtin()
	catalog.Strategies.Add("movement", movement)
	catalog.Strategies.Add("halving", halving{})
	catalog.Initializers.Add("signs", signs)
	cli.Main(catalog)
}
