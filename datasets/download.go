package datasets

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/coppice-ml/coppice/internal/files"
	"github.com/coppice-ml/coppice/internal/limit"
)

const (
	downloadTries = 4
	// stallTimeout ends a try in which nothing has arrived for that long.
	stallTimeout = 30 * time.Second
)

// fetch downloads a file into a folder, where it appears only whole and verified.
func (f Finder) fetch(ctx context.Context, d download, dir string) error {
	if err := os.MkdirAll(dir, files.DirMode); err != nil {
		return err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = f.patience() / 30
	content, err := backoff.Retry(ctx, func() ([]byte, error) { return f.get(ctx, d) },
		backoff.WithBackOff(pauses), backoff.WithMaxTries(downloadTries), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return err
	}
	return files.Replace(filepath.Join(dir, d.name), content)
}

func (f Finder) patience() time.Duration { return cmp.Or(f.StallTimeout, stallTimeout) }

// get makes one try at a download.
func (f Finder) get(ctx context.Context, d download) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(f.patience(), func() { cancel(fmt.Errorf("the server sent nothing for %v", f.patience())) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		err := fmt.Errorf("the server answered %s", response.Status)
		if status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
			err = backoff.Permanent(err)
		}
		return nil, err
	}
	content, err := io.ReadAll(io.TeeReader(io.LimitReader(response.Body, limit.Download), &meter{report: func(done int64) {
		stall.Reset(f.patience())
		if f.Progress != nil {
			f.Progress(d.name, done, response.ContentLength)
		}
	}}))
	if err != nil {
		return nil, err
	}
	return content, d.verify(content)
}

func (d download) verify(content []byte) error {
	hash := sha256.New()
	if len(d.checksum) == 2*md5.Size {
		hash = md5.New()
	}
	hash.Write(content)
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != d.checksum {
		return fmt.Errorf("its checksum is %s, want %s", sum, d.checksum)
	}
	return nil
}

// A meter reports how much has been written to it.
type meter struct {
	report func(done int64)
	done   int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	m.report(m.done)
	return len(p), nil
}
