// Command reproduction writes docs/reproduction.md, its figures and reproduction/verdicts.md from the stored results of single runs.
//
//	go run ./reproduction                  # from reproduction/results
//	go run ./reproduction -collect sweeps  # first copies the finished runs of a folder of sweeps there
package main

import (
	"bytes"
	"embed"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"text/template"

	"github.com/coppice-ml/coppice/bench"
	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/lists"
)

const resultsDir, figuresDir = "reproduction/results", "docs/figures"

// pages has the path that each template is written to.
var pages = map[string]string{"summary.tmpl": "docs/reproduction.md", "verdicts.tmpl": "reproduction/verdicts.md"}

//go:embed *.tmpl
var templates embed.FS

func main() {
	sweeps := flag.String("collect", "", "take the finished runs from this `folder` of sweeps")
	flag.Parse()
	log.SetFlags(0)
	if err := write(bench.Store(*sweeps)); err != nil {
		log.Fatal(err)
	}
}

func write(store bench.Store) error {
	if store != "" {
		if err := collect(store, resultsDir); err != nil {
			return err
		}
	}
	all, err := readResults(os.DirFS(resultsDir))
	if err != nil {
		return fmt.Errorf("%s: %w", resultsDir, err)
	}
	for name, path := range pages {
		text, err := page(name, all)
		if err != nil {
			return err
		}
		if err := files.Replace(path, text); err != nil {
			return err
		}
	}
	return drawFigures(figuresDir, all)
}

// page fills in a template. Each claim must appear in it.
func page(name string, all runs) ([]byte, error) {
	claims := pircher(all)
	maps.Copy(claims, gerum(all))
	unshown := maps.Clone(claims)
	showing := func(show func(claims ...claim) string) func(names ...string) (string, error) {
		return func(names ...string) (string, error) {
			for _, name := range names {
				if delete(unshown, name); claims[name].judge == nil {
					return "", fmt.Errorf("there is no claim %q", name)
				}
			}
			return show(lists.Map(names, func(name string) claim { return claims[name] })...), nil
		}
	}
	t, err := template.New(name).Funcs(template.FuncMap{
		"table": showing(tables), "tally": showing(tally), "sizes": all.sizes,
		"mean": func(where, measure string) string { return all.where(where).of(measure).String() },
	}).ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := t.Execute(&text, nil); err != nil {
		return nil, err
	}
	if len(unshown) > 0 {
		return nil, fmt.Errorf("%s leaves out the claims %v", name, slices.Sorted(maps.Keys(unshown)))
	}
	return text.Bytes(), nil
}
