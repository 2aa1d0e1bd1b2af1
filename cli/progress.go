package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/coppice-ml/coppice/datasets"
)

// A progress shows how far work has come: as a bar on a terminal, and elsewhere
// as a line now and then.
type progress struct {
	out      io.Writer
	terminal bool
	bar      *progressbar.ProgressBar
	label    string
	shown    time.Time
}

func (a *app) newProgress() *progress {
	f, ok := a.stderr.(*os.File)
	return &progress{out: a.stderr, terminal: ok && term.IsTerminal(int(f.Fd())), shown: time.Now()}
}

// update is cheap enough to call at every step. A bar that cannot be drawn is
// no reason to stop, so its errors are dropped.
func (p *progress) update(label string, done, total int64) {
	pause := 10 * time.Second
	if p.terminal {
		pause = 100 * time.Millisecond
	}
	if time.Since(p.shown) < pause && (p.bar != nil || !p.terminal) {
		return
	}
	p.shown = time.Now()
	if !p.terminal {
		fmt.Fprintf(p.out, "%s: %d of %d\n", label, done, total)
		return
	}
	if p.bar == nil || p.bar.IsFinished() || label != p.label || total != p.bar.GetMax64() {
		p.clear()
		p.label, p.bar = label, progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out),
			progressbar.OptionSetDescription(label), progressbar.OptionShowCount(), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done)
}

// line prints a line that stays, above the bar.
func (p *progress) line(format string, args ...any) {
	p.clear()
	fmt.Fprintf(p.out, format+"\n", args...)
	p.shown = time.Now()
	if p.bar != nil && !p.bar.IsFinished() {
		p.shown = time.Time{} // so that the next update draws the bar again
	}
}

// note prints a line that may hold a user's text.
func (p *progress) note(line string) { p.line("%s", text(line)) }

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// finder returns a finder that shows its downloads.
func (p *progress) finder() datasets.Finder { return datasets.Finder{Progress: p.update} }
