// Service answers over HTTP with a model that is part of the program:
//
//	go run ./examples/service
//	curl localhost:8080/predict -d '{"site": "north", "pressure": 6.1, "flow": 101, "vibration": 3.8, "temperature": 59}'
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/coppice-ml/coppice/serve"
)

//go:generate go run ../../cmd/coppice train --data ../data/pumps.csv --target state --ignore pump,days_left --prune gradual --edges 150 --compact --out ../../runs/service
//go:generate cp ../../runs/service/model.safetensors pumps.safetensors
//go:embed pumps.safetensors
var pumps []byte

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to answer at")
	flag.Parse()
	model, err := serve.Unmarshal(pumps)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *address, Handler: handler(model), ReadTimeout: 10 * time.Second}
	log.Printf("answering at http://%s/predict", *address)
	log.Fatal(server.ListenAndServe())
}

const maxRequest = 1 << 20 // bytes

func handler(model *serve.Model) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		record, err := readRecord(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer, err := model.Answer(record)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(answer); err != nil {
			log.Print(err)
		}
	})
	return mux
}

// readRecord returns the values of a JSON object as they were written. A null is an empty cell.
func readRecord(r io.Reader) (map[string]string, error) {
	var object map[string]any
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	if err := decoder.Decode(&object); err != nil {
		return nil, fmt.Errorf("want a JSON object with a key for each column: %w", err)
	}
	record := map[string]string{}
	for column, value := range object {
		if record[column] = ""; value != nil {
			record[column] = fmt.Sprint(value)
		}
	}
	return record, nil
}
