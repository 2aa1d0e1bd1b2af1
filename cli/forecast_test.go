package cli_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	. "github.com/coppice-ml/coppice/internal/testkit"
	"github.com/coppice-ml/coppice/serve"
)

func TestASeriesDoesNotSeeItsFuture(t *testing.T) {
	inCopyOf(t, "series")
	r := result(t, "train --data newest-first.csv --target tomorrow --window 10 --reservoir")
	if r["test_rmse"].(float64) < 0.9 {
		t.Errorf("the RMSE is %v, want about 1, as the target is noise", r["test_rmse"])
	}
}

func TestTheTimeIsFoundByItsKind(t *testing.T) {
	inCopyOf(t, "series")
	if r := result(t, "train --data ds.csv --target y --window 10 --reservoir"); r["test_rmse"].(float64) > 0.35 {
		t.Errorf("the RMSE is %v, want about 0.24", r["test_rmse"])
	}
	if s := trainedSchema(t, "months.csv --target y --window 6"); s.Time.Clock != "date" || len(s.Features) != 1 {
		t.Errorf("months give the time %+v and the channels %v", s.Time, s.Features)
	}
	if r := result(t, "train --data stamps.ts --epochs 5"); r["test_accuracy"] != 1.0 {
		t.Errorf("series with time stamps give the accuracy %v", r["test_accuracy"])
	}
}

func TestASeriesIsForecastFromItsOwnPast(t *testing.T) {
	inCopyOf(t, "series")
	var sales []float64
	for _, line := range strings.Fields(string(Must(os.ReadFile("one-series.csv"))))[1:] {
		_, value, _ := strings.Cut(line, ",")
		sales = append(sales, Must(strconv.ParseFloat(value, 64)))
	}
	for ahead, flag := range map[int]string{1: "", 3: " --forecast 3"} {
		r := result(t, "train --data one-series.csv --target sales --window 6 --reservoir --overwrite --out run"+flag)
		tested, squares := int(r["test_samples"].(float64)), 0.0
		for i := len(sales) - tested; i < len(sales); i++ {
			change := sales[i] - sales[i-ahead]
			squares += change * change
		}
		naive := math.Sqrt(squares / float64(tested))
		for _, scored := range []map[string]any{r, result(t, "eval run")} {
			Near(t, "the baseline", []float64{scored["last_value"].(map[string]any)["rmse"].(float64)}, []float64{naive}, 1e-6)
		}
		if r["test_rmse"].(float64) > naive/4 || r["warnings"] != nil {
			t.Errorf("%d ahead: the RMSE is %v beside %v, with the warnings %v", ahead, r["test_rmse"], naive, r["warnings"])
		}

		// The file is a sine, which goes on beyond its last row.
		all := result(t, "predict run one-series.csv")["predictions"].([]any)
		last := all[len(all)-1].(map[string]any)["outputs"].([]any)[0].(float64)
		if want := math.Sin(float64(len(sales)-1+ahead) / 3); len(all) != len(sales) || math.Abs(last-want) > 0.1 {
			t.Errorf("%d ahead: the last of %d forecasts is %v, want %v", ahead, len(all), last, want)
		}
	}
	r := result(t, "train --data one-series.csv --target sales --window 6 --epochs 1")
	if !strings.Contains(fmt.Sprint(r["warnings"]), "as the last value") {
		t.Errorf("a poor forecast has the warnings %v", r["warnings"])
	}
	refused(t, "train --data one-series.csv --target sales --forecast 2", 2, "--window")
}

func TestAReservoirGoesOnByRidgeRegression(t *testing.T) {
	inCopyOf(t, "series")
	first := result(t, "train --data ds.csv --target y --window 10 --reservoir --out run")
	again := result(t, "train --start run --data ds.csv --ridge")
	Near(t, "the RMSE", []float64{again["test_rmse"].(float64)}, []float64{first["test_rmse"].(float64)}, 1e-4)
}

// The noise is 0, and the last value misses by 7.6.
func TestAForecastFollowsATrend(t *testing.T) {
	inCopyOf(t, "series")
	value := func(i int) float64 { return 1e6 + 2*float64(i) + 20*math.Sin(float64(i)/2) }
	text := "t,level,wave\n"
	for i := range 400 {
		text += fmt.Sprintf("%d,%.3f,%.3f\n", i, value(i), 20*math.Sin(float64(i)/2))
	}
	OK(t, os.WriteFile("trend.csv", []byte(text), 0o644))
	for _, flags := range []string{"--reservoir", "--model gru-16 --epochs 150"} {
		r := result(t, "train --data trend.csv --target wave,level --forecast 1 --window 6 --overwrite --out run "+flags)
		if notes := fmt.Sprint(r["notes"]); r["test_rmse"].(float64) > 1.5 || !strings.Contains(notes, " level: the level is not steady") {
			t.Errorf("%s: the RMSE is %v, with the notes %s", flags, r["test_rmse"], notes)
		}
		all := result(t, "predict run trend.csv")["predictions"].([]any)
		if last := all[399].(map[string]any)["outputs"].([]any)[1].(float64); math.Abs(last-value(400)) > 3 {
			t.Errorf("%s: the last forecast is %v, want %v", flags, last, value(400))
		}
	}
}

// The sizes run from 1 to 10⁹, and the last value misses each by 7% of it. The wave has one size in all series.
func TestSeriesOfAnySizeAreForecastAlike(t *testing.T) {
	inCopyOf(t, "series")
	const series, steps = 10, 100
	value := func(s, i int) float64 { return math.Pow10(s) * (1 + 0.2*math.Sin(float64(i+3*s)/2)) }
	write := func(lastFactor float64) {
		text := "shop,t,sales,wave\n"
		for row := range series * steps {
			s, i, factor := row/steps, row%steps, 1.0
			if i == steps-1 {
				factor = lastFactor
			}
			text += fmt.Sprintf("s%d,%d,%.7g,%.3f\n", s, i, factor*value(s, i), math.Sin(float64(i+s)/3))
		}
		OK(t, os.WriteFile("shops.csv", []byte(text), 0o644))
	}
	validationLoss := func(r map[string]any) float64 {
		history := r["history"].([]any)
		return history[len(history)-1].(map[string]any)["validation"].(map[string]any)["loss"].(float64)
	}
	const train = "train --data shops.csv --id shop --target sales,wave --forecast 1 --window 6 --overwrite --out run "
	for _, flags := range []string{"--reservoir", "--model gru-16 --epochs 80"} {
		write(3)
		changed := result(t, train+flags)
		write(1)
		r := result(t, train+flags)
		if notes := fmt.Sprint(r["notes"]); !strings.Contains(notes, " sales: the series differ in size") {
			t.Errorf("%s: the notes are %s", flags, notes)
		}
		if loss := validationLoss(r); loss != validationLoss(changed) {
			t.Errorf("%s: a test row moves the validation loss from %v to %v", flags, loss, validationLoss(changed))
		}
		result(t, "prune run small.safetensors --compact --overwrite")
		all := result(t, "predict small.safetensors shops.csv")["predictions"].([]any)
		for s := range series {
			last := all[(s+1)*steps-1].(map[string]any)["outputs"].([]any)[0].(float64)
			if math.Abs(last-value(s, steps)) > 0.03*math.Pow10(s) {
				t.Errorf("%s: the last forecast of series %d is %v, want %v", flags, s, last, value(s, steps))
			}
		}
		if relative := result(t, "eval run")["targets"].([]any)[0].(map[string]any)["relative_rmse"].(float64); relative > 0.3 {
			t.Errorf("%s: the relative RMSE is %v", flags, relative)
		}
	}
}

// writeShops writes series of the given sizes, whose next sales are the orders.
func writeShops(t *testing.T, name string, sizes ...float64) {
	text, rng := "shop,t,orders,sales\n", Rand(1)
	for shop, size := range sizes {
		sales := size
		for i := range 200 {
			orders := size * (1 + rng.Float64())
			text += fmt.Sprintf("s%d,%d,%.7g,%.7g\n", shop, i, orders, sales)
			sales = orders
		}
	}
	OK(t, os.WriteFile(name, []byte(text), 0o644))
}

func TestASmallSeriesUsesItsOtherChannels(t *testing.T) {
	t.Chdir(t.TempDir())
	writeShops(t, "shops.csv", 1, 10, 100, 1e4, 1e6)
	result(t, "train --data shops.csv --id shop --target sales --forecast 1 --window 8 --reservoir --out run")
	// The best that does without the orders is 0.71.
	if relative := result(t, "eval run")["targets"].([]any)[0].(map[string]any)["relative_rmse"].(float64); relative > 0.25 {
		t.Errorf("the relative RMSE is %v", relative)
	}
}

func TestAModelOfOneSizeRefusesSeriesOfAnother(t *testing.T) {
	t.Chdir(t.TempDir())
	writeShops(t, "large.csv", 1e6, 2e6)
	writeShops(t, "all.csv", 1e6, 2e6, 100)
	result(t, "train --data large.csv --id shop --target sales --forecast 1 --window 4 --reservoir --out run")
	result(t, "predict run large.csv")
	refused(t, "predict run all.csv", 1, `series "s2"`)
	refused(t, "train --start run --data all.csv", 1, "want a new model")
	r := result(t, "train --start run --data all.csv --accept-unseen --epochs 2 --out more")
	if warnings := fmt.Sprint(r["warnings"]); !strings.Contains(warnings, "over 3 times its RMSE in 33%") {
		t.Errorf("the warnings are %s", warnings)
	}
	result(t, "predict more all.csv")
	result(t, "predict run all.csv --accept-unseen")

	model := Must(serve.Load("run/model.safetensors"))
	Must(model.Predict([][]float32{{1e6, 1e6, 2e6, 1e6}}))
	Fails(t, Err(model.Predict([][]float32{{1e6, 100, 1e6, 200}})), "sizes from 100 to 200", "AcceptUnseen")
	model.Schema().AcceptUnseen = true
	Must(model.Predict([][]float32{{1e6, 100, 1e6, 200}}))
}

// Each series rises by 1 in each row, so after a gap the last value misses by 2.
func TestAGapInAForecastIsTheLastValueOfItsSeries(t *testing.T) {
	t.Chdir(t.TempDir())
	text := "shop,t,sales\n"
	for row := range 2 * 101 {
		shop, i := row/101, row%101
		cell := fmt.Sprint(1000*shop + i)
		if i < 2 || i == 90 || i == 100 {
			cell = ""
		}
		text += fmt.Sprintf("s%d,%d,%s\n", shop, i, cell)
	}
	OK(t, os.WriteFile("gaps.csv", []byte(text), 0o644))
	r := result(t, "train --data gaps.csv --id shop --target sales --regression --window 5 --epochs 30 --out run")
	// Of the 20 test rows of a series, two lack their target.
	want := math.Sqrt((17 + 2*2) / 18.0)
	Near(t, "the baseline", []float64{r["last_value"].(map[string]any)["rmse"].(float64)}, []float64{want}, 1e-6)
	last := result(t, "predict run gaps.csv")["predictions"].([]any)[100].(map[string]any)["outputs"].([]any)[0].(float64)
	if math.Abs(last-101) > 3 {
		t.Errorf("after a gap the forecast is %v, want about 101", last)
	}
	if result(t, "eval run")["targets"].([]any)[0].(map[string]any)["relative_rmse"] == nil {
		t.Error("series with gaps have no relative RMSE")
	}
}

func TestEqualWindowsOfAForecastKeepTheirPlaceInTime(t *testing.T) {
	t.Chdir(t.TempDir())
	text, rng := "shop,t,sales\n", Rand(1)
	for row := range 4 * 101 {
		shop, i, sales := row/101, row%101, 1+rng.Float64()
		if shop == 0 && i < 40 || shop == 1 && i > 60 {
			sales = 0
		}
		text += fmt.Sprintf("s%d,%d,%.4f\n", shop, i, sales)
	}
	OK(t, os.WriteFile("zeros.csv", []byte(text), 0o644))
	r := result(t, "train --data zeros.csv --id shop --target sales --window 5 --epochs 1 --out run")
	for _, scored := range []any{r["test_samples"], result(t, "eval run")["samples"]} {
		if scored != 4*20.0 {
			t.Errorf("%v rows are scored, want the last 20 of each series", scored)
		}
	}
}

func TestASeriesThatJoinsIsSplitLikeTheOthers(t *testing.T) {
	t.Chdir(t.TempDir())
	writeShops(t, "first.csv", 1, 1, 1, 1)
	writeShops(t, "later.csv", 1, 1, 1, 1, 1)
	const anew = " --id shop --target sales --forecast 1 --window 4 --epochs 1"
	result(t, "train --data first.csv --out run"+anew)
	got, want := result(t, "train --start run --data later.csv --epochs 1"), result(t, "train --data later.csv"+anew)
	for _, part := range []string{"test_samples", "validation_samples"} {
		if got[part] != want[part] || got[part] == nil {
			t.Errorf("%s is %v, want %v as in a new run", part, got[part], want[part])
		}
	}
}

func TestAForecastIsNotTestedBeforeTheLastTargetThatItLearns(t *testing.T) {
	inCopyOf(t, "series")
	text := "t,y\n"
	for i := range 207 {
		text += fmt.Sprintf("%d,%.4f\n", i, math.Sin(float64(i)/3))
	}
	OK(t, os.WriteFile("wave.csv", []byte(text), 0o644))
	// The 200 rows with a target make 40 windows, of which 8 are held out.
	r := result(t, "train --data wave.csv --target y --window 5 --forecast 7 --reservoir --out run")
	for _, scored := range []any{r["test_samples"], result(t, "eval run")["samples"], result(t, "eval run --data wave.csv")["samples"]} {
		if scored != 40.0-6 {
			t.Errorf("%v rows are scored, want 34", scored)
		}
	}
	refused(t, "train --data wave.csv --target y --window 5 --forecast 60 --reservoir", 1, "no row to test on")
}
