// Command reference writes docs/reference.md from the code. Run it in the root of the repository.
package main

import (
	"bytes"
	_ "embed"
	"log"
	"os"
	"text/template"
)

const path = "docs/reference.md"

//go:embed reference.tmpl
var layout string

func main() {
	text, err := page(".")
	if err == nil {
		err = os.WriteFile(path, text, 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// page returns the text for the repository in a folder.
func page(root string) ([]byte, error) {
	t, err := template.New(path).Funcs(template.FuncMap{
		"models": modelRows, "settings": settingRows, "operators": wholeOperators, "limitedOperators": operatorRows,
		"limits": func() (string, error) { return limitRows(root) },
	}).Parse(layout)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, nil)
	return text.Bytes(), err
}
