package columnar

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"os"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

// eachDamage passes a copy of some content for each word from a place on, with a huge count in that word.
func eachDamage(content []byte, first int, do func(damaged []byte)) {
	for at := first; at+4 <= len(content); at += 4 {
		damaged := slices.Clone(content)
		binary.LittleEndian.PutUint32(damaged[at:], 0x7ffffff0)
		do(damaged)
	}
}

// Without the checks, some of these end the program for lack of memory.
func TestAHugeCountInASchemaIsAnError(t *testing.T) {
	refusals := 0
	read := func(content []byte) {
		if _, err := Read(t.Context(), bytes.NewReader(content)); err != nil {
			refusals++
		}
	}
	feather := Must(os.ReadFile("../../../datasets/testdata/typed.feather"))
	eachDamage(feather, len(feather)-10-int(binary.LittleEndian.Uint32(feather[len(feather)-10:])), read)
	ofFeather := refusals

	file := Must(os.ReadFile("../../../datasets/testdata/typed.parquet"))
	encoded, _ := Must(parquet.OpenFile(bytes.NewReader(file), int64(len(file)))).Lookup("ARROW:schema")
	eachDamage(Must(base64.StdEncoding.DecodeString(encoded)), 0, func(schema []byte) {
		read(bytes.Replace(file, []byte(encoded), []byte(base64.StdEncoding.EncodeToString(schema)), 1))
	})
	if ofFeather == 0 || refusals == ofFeather {
		t.Errorf("%d Feather and %d Parquet files are refused, want some of each", ofFeather, refusals-ofFeather)
	}
}
