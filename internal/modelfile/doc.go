// Package modelfile has the parts of a model file that packages layers and serve both read. docs/formats.md describes the
// file, and this has the keys of its layers, its graph and its data.
//
// # Kinds of layer
//
//   - sparse: act(W x + b). Keys: activation, no_bias, auxiliary (outside the budget), names, neuron_groups,
//     neuron_labels, signs, keep_signs, edge_signs (each a source, a target and its sign).
//   - recurrent: h = act(W h + x + b), from h = 0, or leaky cells. Keys: those of sparse, and steps, input_neurons,
//     output_neurons, sequence, every_step, clamp, cell, series (any length), mean, gaps, shared, pairs.
//   - relay: A sparse layer that some inputs bypass. Keys: those of sparse, and driven, carried.
//   - conv: A convolution. A source is a place in a filter, by channel, row and column, and a target is a filter. Keys:
//     those of sparse, and input (channels, height, width), size, stride, dilation, padding (top, left, bottom, right),
//     groups.
//   - pool: Max pooling or average pooling. Keys: input to padding as above, average, count_padding.
//   - channel-norm: Batch normalization of each channel, with the tensors of batch-norm. Keys: input, epsilon, and the
//     activation as then.
//   - calcium: A calcium filter, with the tensors NAME.log_tau, NAME.offset and NAME.gain_excess: an e for the gain 4
//     (1 + e)².
//   - difference: Each of some channels less its value in the frame before, and 0 in the first frame. Keys: channels.
//   - select: Output i is input from[i], or 0 for -1. Keys: from.
//   - scale: (x - mean) / deviation, or 0 where the deviation is 0. Keys: mean, deviation, inverse.
//   - dropout: Nothing, outside training. Keys: rate, seed.
//   - activation: act(x). Keys: activation.
//   - layer-norm, batch-norm: Normalization, with the tensors NAME.gain and NAME.bias. batch-norm adds NAME.mean and
//     NAME.variance.
//   - sequence, sum, join: A group of layers. Keys: layers.
//   - graph: A group with any branches. Keys: layers, and in from the names that each of them reads. The graph's input
//     is "".
//   - operation: One operation. A parameter is the tensor NAME.PARAM. Keys: op, op_settings, operands (each with shape,
//     param, role).
//   - imported: The graph of an ONNX file. Each of its weights is the tensor LAYER.ROLE, and its uses say which of the
//     file's constants it fills. Keys: source (opset, inputs, outputs, nodes, constants, weights, metadata), and for a
//     sample shapes, rows, transposes, mean, deviation, channel_axis, ending.
//   - Any other: A plug-in layer. Each parameter is a tensor of the same name, and trial/outputs and trial/far have
//     some outputs on fixed inputs. Keys: its config, and its exported fields as settings.
//
// Leaky cells have NAME.log_tau. Their gap junctions are the edges of NAME-gaps, each from the lower neuron to the
// higher. With shared, the biases and time constants go by the sorted names of the groups. NAME.log_gain then has a
// value for each of the pairs (two groups, and 1 for gap junctions), and NAME.applied_log_gain the same: the weights
// have the gains built in.
//
// # The graph
//
// Package serve reads only the graph, or the one layer of an imported model. Its values are numbered from 0: first the
// inputs, then the outputs of each node in turn.
//
//   - inputs: each has the shape of a sample or, with time, of a frame. With integers its elements are int64. The first
//     has the features. Any other is a state, which starts as zeros.
//   - nodes: each has its layer's name, the op, that operation's settings, and a list in.
//   - outputs: the numbers of values. The first is the result before the head, and the others are the states' next
//     values.
//
// An entry of in is null for an input that is left out, {"value": 3} for a computed one, or a constant with its tensor
// and shape. The constant's form is sparse for a matrix that is stored like a layer's, integers for int32, or absent.
// One that is no parameter has a tensor under graph/. Package ops defines each operation and its settings.
//
// # Data
//
// The types Schema, Column and Time of package samples give each key of the schema. Two more are in the file alone:
// original has the features from before compaction, and a feature with a count stands for so many columns of numbers,
// whose names count up from its own.
//
// The tensor history/rows lists the pictures or table rows that the model has seen, sorted by their 40-bit checksums.
// Each row is one varint: four times the difference from the previous checksum, plus 1 for a test row, 2 for a
// validation row or 3 for a training row. A checksum has a gap as NaN, whatever fills it. The tensor history/text lists
// the windows of text that the model has trained on in the same way. The ids of a schema's
// groups are among the rows.
package modelfile
