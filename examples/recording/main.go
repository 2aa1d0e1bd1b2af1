// Command recording makes up calcium traces for a wiring, so that a fit can be checked against the truth.
//
//	go run ./examples/recording WIRING FOLDER
//
// It writes traces.csv, with the stimuli and the traces of all neurons, and neurons.csv, with each neuron's
// sign and whether it counts as seen. The gains, biases and time constants stay hidden.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/coppice-ml/coppice/examples/recording/animal"
	"github.com/coppice-ml/coppice/graph/graphfile"
)

func main() {
	seed, trials := flag.Uint64("seed", 1, "decides all that is hidden"), flag.Int("trials", 100, "of 100 steps each")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("want a wiring file, and a folder to write to")
	}
	g, _, err := graphfile.Read(context.Background(), flag.Arg(0), graphfile.Options{Synapses: "all", GapsApart: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := animal.New(g, *seed).Write(flag.Arg(1), *trials); err != nil {
		log.Fatal(err)
	}
}
