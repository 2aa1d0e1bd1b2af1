package main

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"math/bits"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/coppice-ml/coppice/experiment"
	"github.com/coppice-ml/coppice/internal/lists"
	"github.com/coppice-ml/coppice/method"
	"github.com/coppice-ml/coppice/models"
	"github.com/coppice-ml/coppice/onnx"
	"github.com/coppice-ml/coppice/onnx/source"
)

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func code(names ...string) string { return "`" + strings.Join(names, "`, `") + "`" }

// number writes commas between the thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// modelRows has the sizes of the models that need no wiring file.
func modelRows() (rows string, err error) {
	for _, name := range models.Names() {
		m, err := models.Find(name)
		if err != nil {
			return "", err
		}
		if m.TakesGraph() {
			continue
		}
		data, c := "MNIST", models.Config{}
		switch {
		case name == "gpt":
			data, c = "65 characters", models.Config{Inputs: 64, Outputs: 65}
		case m.Convolutional && name != "lenet-5":
			data, c = "CIFAR-10", models.Config{Shape: []int{3, 32, 32}}
		}
		net, err := m.Build(nil, c)
		if err != nil {
			return "", err
		}
		size := net.Circuit().Size()
		rows += row(code(name), data, number(size.Edges), number(size.MultiplyAdds))
	}
	return rows, nil
}

// settingRows has one row for all methods with the same settings and defaults.
func settingRows() (rows string) {
	all, methods := experiment.Builtin().MethodSettings(), map[string][]string{}
	var order []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		settings := code(lists.Map(all[name], func(s method.Setting) string { return s.Name + "=" + s.Default })...)
		order, methods[settings] = append(order, settings), append(methods[settings], name)
	}
	for _, settings := range lists.Distinct(order) {
		rows += row(code(methods[settings]...), settings)
	}
	return rows
}

// limitsOf returns those of an operator as text, which may be empty.
func limitsOf(operator string) string {
	text, choices := source.Limits(operator)
	limits := []string{text}
	for _, attribute := range slices.Sorted(maps.Keys(choices)) {
		limits = append(limits, code(attribute)+": "+code(choices[attribute]...))
	}
	return strings.Trim(strings.Join(limits, ". "), ". ")
}

func wholeOperators() string {
	return code(lists.Filter(onnx.Operators(), func(name string) bool { return limitsOf(name) == "" })...)
}

func operatorRows() (rows string) {
	for _, name := range onnx.Operators() {
		if limits := limitsOf(name); limits != "" {
			rows += row(code(name), limits)
		}
	}
	return rows
}

// limitRows has each constant of package limit, by the comment after it.
func limitRows(root string) (rows string, err error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, filepath.Join(root, "internal/limit/limit.go"), nil, parser.ParseComments)
	if err != nil {
		return "", err
	}
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		result, err := types.Eval(positions, nil, token.NoPos, types.ExprString(spec.Values[0]))
		if err != nil {
			return "", err
		}
		value, _ := constant.Int64Val(result.Value)
		rows += row(strings.TrimSpace(spec.Comment.Text()), power(int(value)))
	}
	return rows, nil
}

var superscripts = strings.NewReplacer(
	"0", "⁰", "1", "¹", "2", "²", "3", "³", "4", "⁴", "5", "⁵", "6", "⁶", "7", "⁷", "8", "⁸", "9", "⁹",
)

// power writes a large number as a power of two, if it is one or just below.
func power(n int) string {
	exponent := bits.Len(uint(n+1)) - 1
	text := "2" + superscripts.Replace(strconv.Itoa(exponent))
	switch {
	case exponent < 16:
	case n == 1<<exponent:
		return text
	case n+1 == 1<<exponent:
		return text + " - 1"
	}
	return number(n)
}
