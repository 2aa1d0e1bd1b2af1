// Package ops represents a network as a graph of operations on typed values. It does not import Gorgonia.
//
// An [Op] says what types it takes and gives, and computes its result in plain Go. That is its definition, and all that
// it needs to run. Further methods are optional:
//
//   - [Differentiable] lets it train.
//   - [Validator] lets it refuse values, such as an index out of range.
//   - [Fast] gives it kernels, which must agree with the definition up to rounding. Without them it runs on
//     one thread, and serving allocates.
//   - [Rowwise] lets those kernels take each token or image of a sample for a sample. layers.NewEachToken needs it.
//   - [Placer] shows initializers and pruning strategies which inputs each output depends on.
//   - [Narrower] lets compaction drop neurons through it, and [Uniform] also from a layer of this one op.
//   - [Mixer] says that samples affect each other in training.
//   - [Exportable] lets package onnx write it.
//
// [Register] names an op, so that a model file can hold it. Package plan runs a graph.
//
// The first axis of a computed value counts samples. In a sequence the second counts frames. The lengths of both are
// open until the graph runs. Weights are constants, which have neither.
//
// Elements are float32 or int64. Computed integers have no gradient, and a node that has some runs its definition.
//
// # Time
//
// A tile of sequences is one frame after another, so most operations see only that many tiles. [Recur] is the only
// loop, and its state is an ordinary input and output. So a sequence can come whole, in chunks or a frame at a time.
//
// The loop knows no cell. It has the frames, the ends of sequences, the outputs and the threads, and a cell computes
// one step and takes it back. An LSTM or a GRU is a product and then its gates. Its input's product is a [Linear]
// before it, for all steps at once. Plain cells that run a fixed number of steps from rest have a second pair of
// kernels, which keep only the rates and fuse the activation.
//
// # Integers of 8 bits
//
// A quantizer belongs to a matrix, as its wiring does. A product with one rounds its input and works in integers, and
// takes and gives floats like any other. So the graph, the planner and the layouts know nothing of it.
package ops
