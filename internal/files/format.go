package files

import (
	"bufio"
	"regexp"
	"slices"
	"strings"
)

// The formats that some reader takes. Text is any that has no mark of another.
const (
	Text         = "text"
	Workbook     = "Excel"
	GraphML      = "GraphML"
	GML          = "GML"
	MatrixMarket = "Matrix Market"
	NumPyArray   = "NumPy"
	NumPyArchive = "NumPy archive"
	MATLAB       = "MATLAB"
	Columnar     = "Parquet or Arrow"
	TimeSeries   = "time series (.ts)"
	ARFF         = "ARFF"
	SVMLight     = "LIBSVM"
	Archive      = "archive"
)

// formats has what tells each apart: its extensions, and a pattern for the start of a file.
// The others are listed so that they are refused by name, and never read as a similar one.
var formats = []struct{ name, extensions, start string }{
	{"GEXF", ".gexf", xmlRoot + `gexf\b`},
	{GraphML, ".graphml", xmlRoot + `(\w+:)?graphml\b`},
	{MatrixMarket, ".mtx", `(?i)^%%MatrixMarket`},
	{GML, ".gml", `^\s*(Creator\s+".*"\s*)?graph\s*\[`},
	{NumPyArray, ".npy", `^.NUMPY`},
	{NumPyArchive, ".npz", ``},
	{Workbook, ".xlsx .xlsm", ``},
	{"Excel 97 or binary Excel", ".xls .xlsb", ``},
	{"OpenDocument", ".ods .fods", `(?s)^PK\x03\x04.{26}mimetype`},
	{"XML or HTML", ".xml .xgmml .html .htm .nml", `(?i)^\s*<(\?xml|!doctype|html)`},
	{"JSON", ".json .jsonl .ndjson .cyjs", `^\s*(\{\s*"|\[\s*[\[{])`},
	{"DOT", ".dot .gv", `^\s*(strict\s+)?(di)?graph\b[^\n,;]*\{`},
	{"Pajek", ".net .paj", `(?im)^\*vertices\s+\d`},
	{"UCINET DL", ".dl", `(?i)^dl[\s,]+n\s*=`},
	{"NetworkX adjacency list", ".adjlist", ``},
	{"TGF, LEDA, GDF, SIF or LGL", ".tgf .leda .gw .gdf .sif .lgl", `^(LEDA\.GRAPH|nodedef>)`},
	{TimeSeries, ".ts", `(?im)^@problemname\s`},
	{"forecasting series (.tsf)", ".tsf", ``},
	{ARFF, ".arff", `(?im)^[ \t]*@relation\s`},
	{SVMLight, ".svm .libsvm .svmlight .svml", svmlightStart},
	{MATLAB, ".mat", `^MATLAB \d`},
	{Columnar, ".parquet .pq .feather .arrow", `^(PAR1\x15|ARROW1\x00)`},
	{"HDF5", ".h5 .hdf5 .h5ad .nwb", `^.HDF\r`},
	{"pickle", ".pkl .pickle .gpickle .pt .pth", ``},
	{"R, SPSS, Stata or SAS", ".rds .rda .rdata .sav .dta .sas7bdat", ``},
	{"SQLite", ".sqlite .db", `^SQLite format`},
	{Archive, ".zip .tar .tgz .7z .bz2 .xz .zst", ``},
	{Workbook, "", `^PK\x03\x04`},
}

// svmlightStart passes over comments and rows without features. Then come three pairs, or fewer and the end of a line that starts with a number.
const svmlightStart = `^(\s*(#.*|[-+.\d]+[ \t]*)[\r\n])*\s*` +
	`(\S+([ \t]+qid:\d+)?(` + pair + `){3}|[-+.,\deE]+([ \t]+qid:\d+)?(` + pair + `)+[ \t]*[#\r\n])`

const pair = `[ \t]+\d+:[-+.\deE]+`

const xmlRoot = `(?s)^\s*(<[?!].*?>\s*)*<`

// Format names the format of a file, by how it starts or else by its extension.
func Format(path string, r *bufio.Reader) string {
	start, _ := r.Peek(4096) // a short file gives what it has
	text, named := strings.TrimPrefix(string(start), "\ufeff"), FormatOfName(path)
	if named != Text && strings.HasPrefix(text, "PK") { // many formats are zip files
		return named
	}
	for _, f := range formats {
		if f.start != "" && regexp.MustCompile(f.start).MatchString(text) && (named != GraphML || !strings.HasPrefix(f.name, "XML")) {
			return f.name
		}
	}
	return named
}

// FormatOfName names the format that a file's extension stands for.
func FormatOfName(path string) string {
	for _, f := range formats {
		if slices.Contains(strings.Fields(f.extensions), Extension(path)) {
			return f.name
		}
	}
	return Text
}
