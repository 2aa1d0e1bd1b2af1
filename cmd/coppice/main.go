// Coppice trains, prunes and evolves sparse neural networks. See coppice --help.
package main

import (
	"github.com/coppice-ml/coppice/cli"
	"github.com/coppice-ml/coppice/experiment"
)

func main() { cli.Main(experiment.Builtin()) }
