// Package kernel holds the loops that all the time goes into: sparse and dense
// products, convolutions, activations, normalization, softmax, optimizer steps.
//
// # Layout
//
// Activations are stored in tiles. A tile holds [Width] samples of every neuron
// of a layer, one [Lanes] per neuron, so an edge costs one broadcast of its
// weight and a few fused multiply-adds. A batch is its tiles, one after another.
// Convolutions have a layout of their own, which [Image] describes.
//
// A single sample has nothing to fill a tile with. The solo kernels take it as it
// is, and put neurons or pixels side by side.
//
// # Paths
//
// Each primitive of the [path] table exists in plain Go and in assembly: AVX2 and
// AVX-512, which the module in asm generates, and for the main ones NEON. The
// best path for the processor is chosen at start-up; COPPICE_KERNEL forces one.
// Paths agree up to rounding. On one path, results do not depend on the number
// of threads. The x86 assembly flushes denormal numbers to zero, since they are
// slow, and restores the processor's setting before it returns.
//
// # Activations
//
// Each [Activation] is a row of the table in activation_table.go. A new row
// needs no assembly: it composes the operations of [vectors]. Those take 512 values at a time, which
// keeps their results in the L1 cache. Only GELU and SiLU have a kernel of their own on x86, which gives the
// value and the slope in one pass. The tests go over the table, so they cover a new row.
//
// # Safety
//
// The assembly checks no bounds. The exported functions do, and panic on a
// mismatch, which is a bug in the caller. Indices are checked once, in
// [NewMatrix].
//
// # Products
//
// A recurrent layer takes one tile through all its steps while that is in the cache, and gets both gradients from one
// pass over the edges. Each edge keeps a vector of partial sums until the last step. From 16 tiles on, a sparse
// product takes all its gradients from one tile while that is in the cache, so the number of tiles decides how its
// sums are divided. On x86, the next tile is fetched while one computes.
//
// Attention is products too. A thread takes one head of one sequence, and a tile of its queries at a time. The keys
// and the values serve as the weights of the dense kernel where they lie. The scores never leave the cache, and the
// gradient computes them again.
//
// # Images
//
// A row of a tile of images would not fit the cache, so convolutions, pooling and their normalization take groups of 8
// samples, or 16 with AVX-512. A task pads a few rows at a time, and keeps a strip of 8 columns in registers while a
// filter's weights pass by. There is no im2col. The input's gradient is a convolution with the transposed weights, on
// the same kernel. Where four filters share most of their places, as in a dense layer or in blocks, one kernel takes
// them together.
//
// A small depthwise filter has too few products to pay for the padded copy. So up to 3 × 3, a channel's weights stay
// in registers and the image is read where it lies. ReLU and ReLU6 are bounds that convolutions and their
// normalization apply as they go.
//
// # One sample
//
// Each of 32 rows takes its next edge in a step. Gathering their 32 values is slow, so a step loads four windows of 8
// neighboring values and shuffles them, and a row whose next edge lies further on waits. Sums keep the order of the
// tiles, and so their bits. One image is copied once for each column of the window, which makes each tap a strip of
// pixels.
//
// # Integers
//
// The bytes of four sources are interleaved in the registers, and one dot product adds them to each lane. AVX2 sums
// two such products in 16 bits, where they could saturate. Sums of integers may have any order, so each weight is
// paired with one that keeps that sum in range. For one sample, eight rows pick their bytes from a window of 32.
package kernel

//go:generate go run -C asm . -out ../kernels_amd64.s -stubs ../kernels_amd64.go -pkg kernel
