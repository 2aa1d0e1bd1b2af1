package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

// Each patient has a random state, and ten visits that are nearly the same. So only a patient's own rows tell the state.
func TestRowsThatShareAnIDStayInOnePart(t *testing.T) {
	t.Chdir(t.TempDir())
	random, text := Rand(1), "patient,clinic,a,b,c,d,e,f,state\n"
	for patient := range 60 {
		own, state := Normal(random, 6), random.IntN(2)
		for range 10 {
			text += fmt.Sprintf("p%d,c%d", patient, patient%2)
			for _, v := range own {
				text += fmt.Sprintf(",%.4f", float64(v)+random.NormFloat64()/100)
			}
			text += fmt.Sprintf(",%d\n", state)
		}
	}
	OK(t, os.WriteFile("visits.csv", []byte(text), 0o644))
	const train = "train --data visits.csv --target state --epochs 60 --dropout 0 "
	if leaked := result(t, train+"--ignore patient")["test_accuracy"].(float64); leaked < 0.9 {
		t.Fatalf("with patients on both sides the accuracy is %v, so the test shows nothing", leaked)
	}
	r := result(t, train+"--column patient=id --out run")
	if r["test_accuracy"].(float64) > 0.8 || r["test_samples"] != 120.0 {
		t.Errorf("the accuracy is %v on %v rows, want about 0.5 on those of 12 patients", r["test_accuracy"], r["test_samples"])
	}
	OK(t, os.WriteFile("later.csv", []byte(strings.ReplaceAll(text, ".", ".1")), 0o644)) // new rows of the same patients
	if rows := result(t, "eval run --data later.csv")["samples"]; rows != 120.0 {
		t.Errorf("eval scores %v later rows, want the 120 of the test's patients", rows)
	}
	refused(t, train+"--column patient=id --test later.csv", 1, "with their id")
	refused(t, train+"--column patient=id --column clinic=id", 1, "only 2 groups")
}

// Each subject is measured at the same doses, so the features of all are equal.
func TestAnIDTellsRowsThatAreEqualByDesign(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name string, subjects int) {
		random, text := Rand(1), "subject,dose,side,response\n"
		for i := range subjects * 20 {
			text += fmt.Sprintf("s%d,%d,%d,%.3f\n", i/20, i%10, i%20/10, random.NormFloat64())
		}
		OK(t, os.WriteFile(name, []byte(text), 0o644))
	}
	firstVisits := ""
	for subject := range 10 {
		firstVisits += fmt.Sprintf("s%d,%d.5,%d,%d.25\n", subject, subject, subject%2, subject%3)
	}
	write("ten.csv", 10)
	write("more.csv", 13)
	const train = "train --data ten.csv --target response --epochs 1 "
	if rows := result(t, train+"--column subject=id --test more.csv")["test_samples"]; rows != 3*20.0 {
		t.Errorf("%v rows are tested, want those of the three new subjects", rows)
	}
	result(t, train+"--column subject=id --out run")
	if rows := result(t, "eval run --data more.csv")["samples"]; rows != 5*20.0 {
		t.Errorf("eval scores %v rows, want those of two held-out and three new subjects", rows)
	}
	OK(t, os.WriteFile("first.csv", []byte("subject,dose,side,response\n"+firstVisits), 0o644))
	refused(t, "train --data first.csv --target response --epochs 1 --column subject=id --test ten.csv", 1, "with their id")
	result(t, "train --start run --data more.csv --epochs 1 --out teacher")
	result(t, "train --start run --teacher teacher --data ten.csv --epochs 1 --out student")
	result(t, "train --resume --epochs 2 --out student")
	if own, want := result(t, "eval student --data more.csv"), result(t, "eval teacher --data more.csv"); own["samples"] != want["samples"] {
		t.Errorf("a student is scored on %v rows, want the %v that are new to its teacher", own["samples"], want["samples"])
	}
	OK(t, os.WriteFile("gap.csv", []byte("subject,dose,side,response\ns1,1,0,0.5\n,2,0,0.7\n"), 0o644))
	refused(t, "eval run --data gap.csv", 1, "want an id in each row")
	OK(t, os.WriteFile("bare.csv", []byte("dose,side,response\n1,0,0.5\n2,0,0.7\n"), 0o644))
	refused(t, "train --start run --data bare.csv", 1, `no column "subject"`)
	result(t, train+"--ignore subject --out mixed")
	refused(t, train+"--column subject=id --teacher mixed", 1, "did not hold out whole ids")
	refused(t, train+"--column subject=id --column absent=ignored --start mixed", 1, "did not hold out whole ids")
}
