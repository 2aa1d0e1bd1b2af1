// Package graph describes how neurons are wired.
//
// An edge runs from its source to its target, everywhere. A [Wiring] is a set of
// edges between two groups of neurons, and a [Budget] says how many there may be.
// A [Graph] adds names and weights to a wiring of neurons among themselves, and
// has the metrics. A [Circuit] is a whole network seen as one graph.
//
// Nothing here allocates neurons × neurons unless the wiring is that dense, and
// all randomness comes from a source that the caller passes in.
package graph
