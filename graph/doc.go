// Package graph describes how neurons are wired.
//
// An edge runs from its source to its target, everywhere. A [Wiring] is a set of
// edges between two groups of neurons, a [Budget] says how many edges there may
// be, and a [Circuit] is a whole network seen as one graph.
//
// Nothing here allocates neurons × neurons unless the wiring is that dense, and
// all randomness comes from a source that the caller passes in.
package graph
