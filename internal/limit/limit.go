// Package limit has the sizes beyond which Coppice refuses a network, a file or a job.
// The comment after each constant is its row in the manual, which scripts/reference writes.
package limit

// A place in a group of images must fit 31 bits.
const (
	Edges       = 1<<31 - 1 // Edges in a layer
	Width       = 1 << 24   // Values into or out of a layer, for one sample
	Image       = 1 << 26   // Values in one image inside a network
	Elements    = 1 << 30   // Elements of a tensor, for one sample
	Steps       = 1 << 20   // Steps of a recurrent layer
	ExportSteps = 1 << 13   // Steps of a recurrent layer that an export writes out
	ExportState = 1 << 28   // Values in the state of a windowed model's export
)

// Real data beyond Unpacked packs by 3 to 30, so more is a compression bomb. The ends of a column's cells have 32 bits.
const (
	Columns     = 1 << 22   // Columns of a table
	Categories  = 100_000   // Categories of a feature
	Classes     = 10_000    // Classes of a table's target
	ColumnBytes = 1<<32 - 1 // Bytes of text in a column
	Pixels      = 1 << 26   // Pixels of a picture
	IDXBytes    = 1 << 34   // Bytes of an IDX file
	NumPyHeader = 1 << 16   // Bytes in the header of a `.npy` file
	Download    = 1 << 30   // Bytes of a download
	Unpacked    = 1 << 28   // Bytes that gzip, zip, Feather, `.mat`, `.npz` and `.xlsx` may always unpack to
	UnpackRatio = 100       // Beyond that, the bytes for each of the file's
)

// Each row of a matrix costs memory, with or without entries.
const (
	Neurons    = 1 << 24 // Neurons in a wiring file
	Nesting    = 1000    // Depth of GML and GraphML
	MarketRows = 1 << 17 // Rows of a Matrix Market file that has under 1% as many entries
)

// The first two are the formats' own. Each part of an ONNX file takes far more memory than its two bytes there.
const (
	SafetensorsHeader = 100_000_000 // Bytes in the header of a safetensors file
	ONNXBytes         = 1<<31 - 1   // Bytes of an ONNX file, besides weights in other files
	ONNXParts         = 1 << 20     // Its nodes, names and other parts
	ONNXAxes          = 8           // The axes of its tensors
	ONNXConstants     = 1 << 26     // The elements that it may always compute from constants
	ONNXGrowth        = 16          // Beyond that, the elements for each that it stores or is given
)

// These keep a run's time and its lists within bounds.
const (
	EpisodeSteps = 30_000  // Steps of an episode that has no limit of its own
	KeptEpochs   = 100_000 // Epochs that `--keep-epochs` keeps
	Runs         = 100_000 // Runs in a sweep
	SpecBytes    = 1 << 20 // Bytes of a sweep's file
)
