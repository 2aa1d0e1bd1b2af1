// Performance measures the tables of docs/performance.md and docs/serving.md, and writes them there.
// Run it in a checkout, on an otherwise idle machine; docs/performance.md has the command.
//
// A peer is a shell command, in which {} stands for the workload. It prints one JSON object with samples_per_s
// or ms_per_generation. Coppice and its peers take turns, and in each round the fastest peer counts.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/coppice-ml/coppice/internal/files"
)

var (
	coppice     = flag.String("coppice", "coppice", "the `program` to measure")
	released    = flag.String("released", "", "the `program` of the first release")
	predictPeer = flag.String("predict-peer", "", "the `command` that times the ONNX file {}, and takes --batch")
	rounds      = flag.Int("rounds", 3, "turns for each row")
	progress    = flag.String("progress", "runs/performance.json", "the `file` of finished rows, which are not measured again")
	peers       []peer
)

// A peer runs the workloads that match a pattern.
type peer struct {
	pattern *regexp.Regexp
	command string
}

// A table stands in its page below a comment with its name.
type table struct {
	name, page, header string
	rows               []string
	measure            func(row string) string
}

func main() {
	flag.Func("peer", "a pattern of workloads, =, and a `command`; may be repeated", func(text string) error {
		pattern, command, _ := strings.Cut(text, "=")
		compiled, err := regexp.Compile(pattern)
		peers = append(peers, peer{compiled, command})
		return err
	})
	flag.Parse()
	if len(peers) == 0 || *released == "" || *predictPeer == "" || *rounds < 1 {
		log.Fatal("want -released, -predict-peer, at least one -peer, and one round or more")
	}
	finished := map[string]string{}
	if content, err := os.ReadFile(*progress); !errors.Is(err, fs.ErrNotExist) {
		check(errors.Join(err, json.Unmarshal(content, &finished)))
	}
	for _, t := range tables() {
		lines := []string{t.header, "|---" + strings.Repeat("|--:", strings.Count(t.header, "|")-2) + "|"}
		for _, row := range t.rows {
			key := t.name + ": " + row
			if finished[key] == "" {
				finished[key] = t.measure(row)
				content, err := json.MarshalIndent(finished, "", " ")
				check(errors.Join(err, files.Replace(*progress, content)))
			}
			fmt.Println(finished[key])
			lines = append(lines, finished[key])
		}
		check(t.write(strings.Join(lines, "\n")))
	}
}

func (t table) write(text string) error {
	page, err := os.ReadFile(t.page)
	if err != nil {
		return err
	}
	mark := "<!-- " + t.name + " -->\n"
	old := regexp.MustCompile(regexp.QuoteMeta(mark) + `(\|.*\n)*`)
	if !old.Match(page) {
		return fmt.Errorf("%s has no line %q, want one above the table", t.page, mark)
	}
	return files.Replace(t.page, old.ReplaceAllLiteral(page, []byte(mark+text+"\n")))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
