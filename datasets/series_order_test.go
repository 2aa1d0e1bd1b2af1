package datasets_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coppice-ml/coppice/datasets"
	"github.com/coppice-ml/coppice/datasets/column"
	"github.com/coppice-ml/coppice/internal/lists"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

// timed returns a table whose rows have some steps, in that order. The channel x is the step's number.
func timed(header string, steps []int, timeOf func(step int) string) string {
	return linesOf(header+",x,y", len(steps), func(i int) string {
		return fmt.Sprintf("%s,%d,%v", timeOf(steps[i]), steps[i], float64(steps[i]%7)/2)
	})
}

func every(interval time.Duration, layout string) func(int) string {
	start := time.Date(2023, 12, 20, 0, 0, 0, 0, time.UTC)
	return func(step int) string { return start.Add(time.Duration(step) * interval).Format(layout) }
}

func readTimed(t *testing.T, table, kinds string) (datasets.Data, error) {
	o := datasets.TableOptions{Columns: Must(column.Parse("x=number," + kinds))}
	o.Window = 5
	return datasets.ReadTable(t.Context(), Write(t, "a.csv", table), o)
}

func TestRowsArePutInTheOrderOfTheirTime(t *testing.T) {
	const day = 24 * time.Hour
	forward, backward, shuffled := lists.Indices(100), lists.Indices(100), Rand(1).Perm(100)
	slices.Reverse(backward)
	byMonth := slices.SortedStableFunc(slices.Values(forward), func(a, b int) int { return a%12 - b%12 })
	uneven := func(step int) string { return every(day, time.DateOnly)(step * step) }
	for _, c := range []struct {
		header, kinds string
		steps         []int
		timeOf        func(int) string
	}{
		{"when", "", backward, every(day, time.DateOnly)},
		{"when", "", shuffled, every(day, "02/01/2006")},
		{"when", "", backward, uneven},
		{"when", "when=time", shuffled, uneven},
		{"at,on", "", shuffled, every(time.Hour, "15:04,2 Jan 2006")},
		{"m,a", "a=time,m=time", backward, func(step int) string { return fmt.Sprint(step%12+1, ",", 2000+step/12) }},
		{"month,year", "year=time,month=time", byMonth, func(step int) string { return fmt.Sprint(step%12+1, ",", 2000+step/12) }},
		{"year,m", "year=time,m=time", shuffled, func(step int) string { return fmt.Sprint(2000+step/12, ",", time.Month(step%12+1)) }},
		{"when", "when=day-first", shuffled, func(step int) string { return every(day, "2/1/06")(step*step/2 + step) }},
		{"when", "when=time", shuffled, func(step int) string { return every(day, "02.01.2006")(step * step) }},
		{"Year", "", backward, func(step int) string { return fmt.Sprint(1900 + step) }},
		{"time (s)", "", backward, func(step int) string { return fmt.Sprint(float64(step) / 8) }},
	} {
		table := timed(c.header, c.steps, c.timeOf)
		data, err := readTimed(t, table, c.kinds)
		OK(t, err)
		steps := slices.Concat(scoredSteps(data.Train), scoredSteps(data.Validation), scoredSteps(data.Test))
		want := lists.Map(forward, func(step int) float32 { return float32(step) })
		Near(t, c.header+" in training", steps, want, 0)
		rows := Must(datasets.ReadRows(t.Context(), saved(t, data.Schema), Write(t, "b.csv", table), datasets.ReadOptions{}))
		Near(t, c.header+" in a prediction", scoredSteps(rows.Set), want, 0)
		if line := rows.Places()[0].Line; c.steps[line-2] != 0 {
			t.Errorf("%s: the first step is said to be on line %d", c.header, line)
		}
	}
	Fails(t, Err(readTimed(t, timed("when", shuffled, uneven), "")), "goes back", "--id", "--column when=time")
	twoTimes := func(step int) string { return uneven(step) + "," + every(day, time.DateOnly)(step*7%100) }
	Fails(t, Err(readTimed(t, timed("sent,paid", forward, twoTimes), "")), "different orders", "paid=ignored")
	overnight := func(step int) string { return every(day/100, "15:04")(step + 50) }
	Fails(t, Err(readTimed(t, timed("when", forward, overnight), "")), "goes back")
	countdown := timed("left", backward, func(step int) string { return fmt.Sprint(float64(step) + 0.5) })
	Fails(t, Err(readTimed(t, countdown, "")), "--column left=time", "--column left=number")
}

func TestNoDeclarationLetsDatesRunBackward(t *testing.T) {
	backward := lists.Indices(200)
	slices.Reverse(backward)
	table := strings.Replace(timed("when", backward, every(24*time.Hour, time.DateOnly)), "2024-07-06", "11:34", 1)
	Fails(t, Err(readTimed(t, table, "")), "line 2", `"11:34"`, "mend or delete")
	for _, kind := range []string{"ignored", "category", "id"} {
		Fails(t, Err(readTimed(t, table, "when="+kind)), "run backward")
	}
	years := timed("year", backward, func(step int) string { return fmt.Sprint(2016 + step/50) })
	Fails(t, Err(readTimed(t, years, "year=number")), "run backward")
	short := timed("when", backward, every(24*time.Hour, "2/1/06"))
	Fails(t, Err(readTimed(t, short, "")), "when=day-first", "1940 to 2039")
	Fails(t, Err(readTimed(t, short, "when=ignored")), "run backward")
}

func TestACountThatStartsAgainMayBeTheTime(t *testing.T) {
	steps, shuffled := lists.Indices(120), Rand(1).Perm(120)
	for header, table := range map[string]string{
		"year":           timed("year", steps, func(step int) string { return fmt.Sprint(1952 + 5*(step%4)) }),
		"scan":           timed("scan", shuffled, func(step int) string { return fmt.Sprint(float64(step) * 2.5) }),
		"visit":          timed("visit", steps, func(step int) string { return fmt.Sprint(step % 12) }),
		"Reporting Week": timed("Reporting Week", shuffled, func(step int) string { return fmt.Sprint(step % 50) }),
		"anno":           timed("built,anno", shuffled, func(step int) string { return fmt.Sprint("1990-01-01,", 1991+step%30) }),
	} {
		Fails(t, Err(readTimed(t, table, "")), header+"=time", header+"=number")
	}
	years := timed("year", steps, func(step int) string { return fmt.Sprint(1952 + step%12) })
	Fails(t, Err(readTimed(t, years, "year=time")), "--id")
	hasNote(t, Must(readTimed(t, years, "year=number")).Notes, "no column is the time")
}

func TestRepeatedTimesAskForAnID(t *testing.T) {
	table := timed("shop,when", lists.Indices(100), func(step int) string {
		return fmt.Sprint([]string{"a", "b"}[step%2], ",", every(24*time.Hour, time.DateOnly)(step/2))
	})
	Fails(t, Err(readTimed(t, table, "")), "line 3", "line 2 too", "--id")
	o := datasets.TableOptions{Columns: column.Kinds{"x": column.Number}}
	o.Window, o.ID = 5, "shop"
	hasNote(t, Must(readTable(t, "a.csv", strings.Replace(table, ",y", ",kind", 1), o)).Notes, "2 series of 50 to 50 steps")
	twins := strings.Replace(strings.Replace(table, ",y", ",kind", 1), "\nb,", "\nB,", 1)
	Fails(t, Err(readTable(t, "a.csv", twins, o)), "--column shop=id", "--column shop=merged")
}

func TestSeveralColumnsMayTellSeriesApart(t *testing.T) {
	table := linesOf("region,purpose,year,kind", 120, func(i int) string { return fmt.Sprintf("r%d,p%d,%d,%d.5", i%2, i/2%3, 1990+i/6, i) })
	o := datasets.TableOptions{}
	o.ID, o.Window = "region,purpose", 5
	data := Must(readTable(t, "a.csv", table, o))
	hasNote(t, data.Notes, "6 series of 20 to 20 steps")
	rows := Must(datasets.ReadRows(t.Context(), saved(t, data.Schema), Write(t, "b.csv", table), datasets.ReadOptions{}))
	if got := rows.Places()[20]; got.Series != "r1 / p0" || got.Line != 3 {
		t.Errorf("the second series starts at %+v", got)
	}
}

func TestAForecastHasLaterTargetsAndHoldsOutEachEnd(t *testing.T) {
	const shops, days, ahead = 12, 52, 2
	table := linesOf("shop,kind", shops*days, func(i int) string { return fmt.Sprintf("s%d,%d.5", i%shops, i/shops) })
	o := datasets.TableOptions{}
	o.ID, o.Window, o.Forecast = "shop", 5, ahead
	data := Must(readTable(t, "a.csv", table, o))
	test := data.Test.Scored()
	for i := range test.Len() {
		if now, later := test.Sample(i)[0], test.Targets(i)[0]; later != now+ahead || now < 41 {
			t.Fatalf("a test step has %v and the target %v, want the last nine of each series, and the value two later", now, later)
		}
	}
	if test.Len() != shops*9 { // of ten, since day 39 has learned the target of day 41
		t.Errorf("%d steps are tested, want %d", test.Len(), shops*9)
	}
}

func TestASeriesThatHasGrownIsTestedOnItsEnd(t *testing.T) {
	sales := func(days int) string {
		return linesOf("day,kind", days, func(i int) string { return fmt.Sprintf("%d,%d.5", i, i) })
	}
	o := datasets.TableOptions{}
	o.Window = 5
	first := Must(readTable(t, "a.csv", sales(201), o))
	o.Like = saved(t, first.Schema)
	for _, days := range []int{201, 221, 401} {
		d := Must(readTable(t, "b.csv", sales(days), o))
		steps := slices.Concat(scoredSteps(d.Train), scoredSteps(d.Validation), scoredSteps(d.Test))
		if !slices.IsSorted(steps) || len(steps) != days-1 || d.Test.Len() != int(math.Round(float64(days-1)/25)) {
			t.Errorf("of %d days, training, validation and %d test windows have the steps %v, want them in order", days, d.Test.Len(), steps)
		}
	}
}

func TestRoundedValuesAtNewTimesAreNew(t *testing.T) {
	rng := Rand(1)
	rates := func(firstDay int) string {
		return linesOf("land,day,kind", 40*41, func(i int) string { return fmt.Sprintf("l%d,%d,%d.5", i/41, firstDay+i%41, rng.IntN(600)) })
	}
	o := datasets.TableOptions{}
	o.ID, o.Window = "land", 4
	earlier := rates(0)
	schema := saved(t, Must(readTable(t, "a.csv", earlier, o)).Schema)
	tested := func(table string) int {
		return Must(datasets.ReadTest(t.Context(), schema, Write(t, "b.csv", table), datasets.ReadOptions{})).Len()
	}
	lines := strings.SplitAfter(rates(100), "\n")
	for i, line := range strings.SplitAfter(earlier, "\n")[5:10] { // five values in a row recur
		lines[20+i] = lines[20+i][:strings.LastIndex(lines[20+i], ",")] + line[strings.LastIndex(line, ","):]
	}
	if later, renamed := tested(strings.Join(lines, "")), tested(strings.ReplaceAll(earlier, "\nl", "\nk")); later != 400 || renamed > 80 {
		t.Errorf("%d later windows are tested, and %d under other ids: want all 400, and only the 80 held out", later, renamed)
	}
}

func TestTimeStampsMustBeEven(t *testing.T) {
	file := "@timeStamps true\n@classLabel true a b\n@data\n"
	for i := range 10 {
		const series = "(2024-01-01 10:00:00,%d),(2024-01-01 10:05:00,2),(2024-01-01 10:10:00,3)"
		file += fmt.Sprintf(series+":"+series+":%c\n", i, -i, 'a'+i%2)
	}
	if got := allOf(Must(readSeries(t, "a.ts", file, datasets.TableOptions{}))); got[1] != "[1 -1 2 2 3 3]b" {
		t.Errorf("the series are %v", got)
	}
	Fails(t, Err(readSeries(t, "a.ts", strings.ReplaceAll(file, "10:10", "10:30"), datasets.TableOptions{})), "line 4", "even steps")
}

func TestShortYearsMayNotCrossTheEndOfTheirCentury(t *testing.T) {
	from := func(year int) string {
		return timed("when", lists.Indices(200), func(step int) string {
			return time.Date(year, time.Month(1+step), 1, 0, 0, 0, 0, time.UTC).Format("Jan-06")
		})
	}
	Fails(t, Err(readTimed(t, from(1930), "when=month-first")), `"Dec-39" would be in the 2030s`, "four digits")
	OK(t, Err(readTimed(t, from(1941), "when=month-first")))
	OK(t, Err(readTimed(t, from(1995), "when=month-first")))
}
