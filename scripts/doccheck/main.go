// Doccheck runs the code in the manual, with the coppice and python on the PATH:
//
//	go run ./scripts/doccheck README.md docs/*.md
//
// Each page gets an empty module that depends on this checkout. Its blocks of sh,
// go and python then run there, in order. A block with more after its language,
// such as "sh slow" or "go fragment", is only for reading. Links must lead somewhere.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	block   = regexp.MustCompile("(?ms)^```(sh|go|python)\n(.*?)^```")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	// notInAnchors matches what a heading loses when it becomes an anchor.
	notInAnchors = regexp.MustCompile(`[^\pL\d -]`)
)

var withoutPython = flag.Bool("without-python", false, "skip the pages that have Python in them")

func main() {
	flag.Parse()
	for _, page := range flag.Args() {
		if err := check(page); err != nil {
			log.Fatalf("%s: %v", page, err)
		}
	}
}

func check(page string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	for _, m := range link.FindAllStringSubmatch(block.ReplaceAllString(string(text), ""), -1) {
		if err := follow(filepath.Join(filepath.Dir(page), cmp.Or(m[1], filepath.Base(page))), m[2]); err != nil {
			return fmt.Errorf("a link is broken: %w", err)
		}
	}
	if *withoutPython && strings.Contains(string(text), "```python\n") {
		fmt.Printf("%s: skipped, as it needs Python\n", page)
		return nil
	}
	dir, err := newModule()
	defer os.RemoveAll(dir)
	blocks := block.FindAllStringSubmatch(string(text), -1)
	for i := 0; err == nil && i < len(blocks); i++ {
		err = run(dir, blocks[i][1], blocks[i][2])
	}
	if err == nil {
		fmt.Printf("%s: %d blocks ran\n", page, len(blocks))
	}
	return err
}

// follow returns an error unless a file exists, and has a heading for any anchor.
func follow(path, anchor string) error {
	if _, err := os.Stat(path); err != nil || anchor == "" {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, m := range heading.FindAllStringSubmatch(string(text), -1) {
		if strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-") == anchor {
			return nil
		}
	}
	return fmt.Errorf("%s has no heading #%s", path, anchor)
}

// newModule makes a folder with the checkout's dependencies, sample data and specs.
func newModule() (dir string, err error) {
	if dir, err = os.MkdirTemp("", "doccheck"); err != nil {
		return "", err
	}
	root, rootErr := os.Getwd()
	mod, modErr := os.ReadFile("go.mod")
	sum, sumErr := os.ReadFile("go.sum")
	const self = "github.com/coppice-ml/coppice"
	own := strings.Replace(string(mod), self, "manual", 1) + fmt.Sprintf("\nrequire %s v0.0.0\nreplace %s => %q\n", self, self, root)
	return dir, errors.Join(rootErr, modErr, sumErr,
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte(own), 0o644), os.WriteFile(filepath.Join(dir, "go.sum"), sum, 0o644),
		os.CopyFS(filepath.Join(dir, "examples/data"), os.DirFS("examples/data")), os.CopyFS(filepath.Join(dir, "specs"), os.DirFS("specs")))
}

// fileName matches a first line that says which file a block is.
var fileName = regexp.MustCompile(`^// (\w+\.go)\n`)

func run(dir, language, code string) error {
	cmd := exec.Command(map[string]string{"sh": "sh", "python": "python", "go": "go"}[language], "-c", code)
	switch name := fileName.FindStringSubmatch(code); {
	case language == "sh":
		cmd.Args[1] = "-ec"
	case language == "go" && name != nil: // a later command runs it
		return os.WriteFile(filepath.Join(dir, name[1]), []byte(code), 0o644)
	case language == "go":
		if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(code), 0o644); err != nil {
			return err
		}
		cmd.Args = []string{"go", "run", "main.go"}
	}
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("this block failed with %w:\n%s\n%s", err, code, output)
	}
	return nil
}
