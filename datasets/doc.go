// Package datasets finds, reads and checks the data that networks train on.
//
// What it returns is declared in package samples. Set and Data have the same names here.
//
// docs/reading.md has the rules that every user needs. These are the finer ones.
//
// # Around a table
//
// A row or header whose first cell is such as "# 1", and that has all its cells, is no comment. A last row named
// Total, Sum, All or Mean is left out, if it holds the sums or means and that name is not a category in its column.
// Under a header that is one cell short, the first column has the rows' names, as R writes them. Five or more years in
// equal steps, beside a name, are a header. A cell of a workbook that is merged over several rows counts in each.
//
// # Formats
//
// In Parquet and Feather, the index of pandas comes first, its periods are dates, and a duration is a number of days.
// Bytes are text, or else hexadecimal digits.
//
// In ARFF, a nominal attribute is categories, but for {0,1}, which is numbers. Only ? is a gap, and dates follow their
// declared format. Weights and relational attributes are refused.
//
// An svmlight file counts its indices from 0 if it has the index 0, and otherwise from 1. Later files are read as the
// training file was, and their higher indices are left out. Where that leaves doubt, the error asks for the line that
// scikit-learn writes. Either way, the columns are numbered from 1.
//
// IDX files may be unpacked, have a dot before idx, say test for t10k, or have a prefix. EMNIST stores its images
// transposed, so those of a file whose name starts with emnist are turned upright. Of QMNIST's labels, the first
// column is the class.
//
// # Dates and numbers
//
// A year of two digits is one from 1940 to 2039, and must come last. A column with such years from both the 30s and
// the 40s is refused. Where training had dates, a plain number is refused, since Excel, R, Stata and MATLAB count days
// from different starts.
//
// A feature whose mean is over 10,000 deviations from zero, such as a Unix time, is centered before it becomes a
// float32. A later value that is off by half of that mean is refused, and so is a target that would lose its digits.
//
// # Copies of a row
//
// Copies are told from chance by how many rows would have a twin if the columns were independent. If clearly more rows
// have one, all equal rows are copies. Otherwise only the groups that are far too large for chance are. A pattern is
// never taken for copies if it is over a fifth of the table, or over a twentieth and its targets differ, as a row of
// zeros may be. Where rows are equal by chance, a test file keeps those that equal a training row, unless such matches
// are more than about twice as common as repeats within the training file.
//
// # Rows that a model knows
//
// Constant columns are not part of a row's checksum. A model that learned from a named image set recognizes those
// images in a table, and the reverse. A model of format version 1 has no checksums. It can continue with its original
// file, with or without rows appended, or with a file of only new rows. Any other file that has some of the original
// rows needs a test file.
//
// In a table in time, a window or series with one step from training is never held out. With a time column, a step is
// known by its id, its time and its values, as long as nine in ten of that series' known steps are unchanged.
// Otherwise the model knows stretches of steps that are long enough not to recur by chance: 2 to 124, by the data. It
// misses a shorter overlap and, at new times, one of a few steps more. These checksums take up to 15 bytes a row.
//
// # Pictures
//
// A split's folder may have one more word or a number in its name, as in seg_train or val2017, and a folder that only
// wraps the others is looked through. Of a file with several pages or frames, the first is read. A JPEG is turned
// upright as its EXIF data says, unless XMP data comes before that. What is transparent becomes black, or white if the
// rest of the picture is dark.
//
// Most progressive JPEGs with restart markers are refused, and jpegtran -copy all rewrites them without loss. So are
// animated WebP, compressed BMP, and TIFFs with 2, 4 or 12 bits, signed or floating-point values, CMYK or YCbCr
// colors, separate planes, JPEG compression, or a fax code other than Group 4 or plain Group 3.
package datasets
