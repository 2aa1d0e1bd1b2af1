package main

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/coppice-ml/coppice/serve"
)

func post(t *testing.T, body string) *httptest.ResponseRecorder {
	t.Helper()
	model, err := serve.Unmarshal(pumps)
	if err != nil {
		t.Fatal(err)
	}
	response := httptest.NewRecorder()
	handler(model).ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/predict", strings.NewReader(body)))
	return response
}

func TestTheServiceKnowsThePumps(t *testing.T) {
	content, err := os.ReadFile("../data/pumps.csv")
	if err != nil {
		t.Fatal(err)
	}
	rows, _ := csv.NewReader(strings.NewReader(string(content))).ReadAll()
	right := 0
	for _, row := range rows[1:101] {
		record := map[string]string{}
		for i, column := range rows[0] {
			record[column] = row[i]
		}
		body, _ := json.Marshal(record)
		var answer serve.Answer
		if json.Unmarshal(post(t, string(body)).Body.Bytes(), &answer) == nil && answer.Label == record["state"] {
			right++
		}
	}
	if right < 85 {
		t.Errorf("%d of 100 answers are right, want 85 or more", right)
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	for body, want := range map[string]string{
		`{"site": "north", "pressure": 6.1, "flow": 101, "vibration": 3.8, "temperature": 59}`:  `"label"`,
		`{"site": "north", "pressure": 6.1, "flow": 101, "vibration": null, "temperature": 59}`: `column "vibration"`,
		`[1, 2]`: "want a JSON object",
	} {
		if got := post(t, body).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %s in it", body, got, want)
		}
	}
}
