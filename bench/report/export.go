package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/coppice-ml/coppice/internal/lists"
)

// saveSheets writes some tables as Markdown and as LaTeX, for the packages booktabs and graphicx.
func (r *report) saveSheets(name string, sheets []sheet) {
	for extension, format := range map[string]func(sheet) string{".md": sheet.markdown, ".tex": sheet.latex} {
		r.write(name+extension, func(w io.Writer) error {
			_, err := io.WriteString(w, strings.Join(lists.Map(sheets, format), "\n"))
			return err
		})
	}
}

// without returns the table without some columns, so that it fits a printed page.
func (s sheet) without(headers ...string) sheet {
	kept := lists.Filter(lists.Indices(len(s.Header)), func(i int) bool { return !slices.Contains(headers, s.Header[i]) })
	s.Header, s.Rows = lists.Pick(s.Header, kept), lists.Map(s.Rows, func(r row) row { return row{lists.Pick(r.Cells, kept), r.Marked} })
	return s
}

var (
	markdownSigns = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$!#@:]")
	lineBreaks    = strings.NewReplacer("\n", " ", "\r", " ")
	latexSigns    = strings.NewReplacer(`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		"[", "{[}", "*", "{*}", "±", `$\pm$`, "−", `$-$`)
)

func (s sheet) markdown() string {
	escape := func(text string) string { return markdownSigns.ReplaceAllString(lineBreaks.Replace(text), `\$0`) }
	line := func(cells []string) string { return "| " + strings.Join(lists.Map(cells, escape), " | ") + " |\n" }
	var text strings.Builder
	if s.Caption != "" {
		text.WriteString("**" + escape(s.Caption) + "**\n\n")
	}
	text.WriteString(line(s.Header) + strings.Repeat("|---", s.Texts) + strings.Repeat("|--:", len(s.Header)-s.Texts) + "|\n")
	for _, row := range s.Rows {
		text.WriteString(line(row.Cells))
	}
	return text.String() + "\n" + escape(s.Note) + "\n"
}

func (s sheet) latex() string {
	escape := func(text string) string { return latexSigns.Replace(lineBreaks.Replace(text)) }
	line := func(cells []string) string { return strings.Join(lists.Map(cells, escape), " & ") + ` \\` + "\n" }
	var text strings.Builder
	caption, columns := strings.TrimPrefix(s.Caption+". ", ". ")+s.Note, strings.Repeat("l", s.Texts)+strings.Repeat("r", len(s.Header)-s.Texts)
	fmt.Fprintf(&text, "\\begin{table}\n\\caption{%s}\\smallskip\n", escape(caption))
	fmt.Fprintf(&text, "\\resizebox{\\linewidth}{!}{\\begin{tabular}{%s}\n\\toprule\n%s\\midrule\n", columns, line(s.Header))
	for _, row := range s.Rows {
		text.WriteString(line(row.Cells))
	}
	return text.String() + "\\bottomrule\n\\end{tabular}}\n\\end{table}\n"
}
