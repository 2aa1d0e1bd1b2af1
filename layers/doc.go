// Package layers has sparse layers as Gorgonia ops, the losses, and the
// [Network] that chains layers, predicts, and is saved to a file.
//
// [Layer] and [Loss] are open: one of your own, made of stock ops, is trained,
// pruned, saved and served like these. Layers nest through [Group].
//
// # In a graph of your own
//
// Every layer has an Apply method that takes a float32 node shaped
// [batch, inputs] and returns one shaped [batch, outputs], so it fits between
// stock ops. [Learnables] returns the nodes to pass to gorgonia.Grad and to a
// solver. Those nodes share the layer's memory: what the graph learns, the layer
// keeps. A [Model] lets such a graph be pruned and saved.
//
// # The mask is the storage
//
// A layer holds one float32 for each edge of its wiring and nothing for an
// absent edge, and so do its gradients and optimizer moments. A layer that is
// nearly full runs on dense kernels by itself.
//
// # Concurrency
//
// Any number of goroutines may predict, evaluate and save at once. Training and
// rewiring need the network to themselves.
//
// # How a network runs
//
// A small sparse network has one Gorgonia graph for each half of a batch, so that two cores meet once in a step and
// not at each layer. Long sequences go through the graph in chunks: once forward to keep the states between them, and
// then from the last chunk to the first with the gradients.
//
// A layer with only Apply is opaque, and so is a type that embeds a built-in layer, so that its own Apply is never
// passed by. Such a layer goes into the training graph as it is. It predicts with a small Gorgonia graph of its own,
// which is also traced for the circuit.
//
// [Network.Predict] keeps a plan, and a copy of the weights that the plan was made from. Anyone may change a weight at
// any time, so each call first compares the two.
package layers
