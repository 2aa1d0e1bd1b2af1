package datasets

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestDownloads(t *testing.T) {
	body, requests := "abc", 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests++
		w.Header().Set("Content-Length", "3")
		Must(w.Write([]byte(body)))
	}))
	defer server.Close()
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "COPPICE_DATA"} {
		t.Setenv(name, t.TempDir())
	}
	s := source{name: "letters", files: []download{
		{"a", server.URL + "/a", "900150983cd24fb0d6963f7d28e17f72"},
		{"b", server.URL + "/b", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
	}}
	var reported int64
	f := Finder{Progress: func(_ string, done, _ int64) { reported = done }, StallTimeout: time.Second}

	Fails(t, Err(f.find(t.Context(), s)), "COPPICE_OFFLINE", server.URL+"/a", "$COPPICE_DATA/letters/a")
	if requests != 0 {
		t.Fatal("made a request while offline")
	}
	t.Setenv("COPPICE_OFFLINE", "") // the server is this test's own
	body = "abd"
	Fails(t, Err(f.find(t.Context(), s)), "checksum")
	body = "a"
	Fails(t, Err(f.find(t.Context(), s)), "unexpected EOF")
	body, requests = "abc", 0
	for range 2 {
		if got := Must(os.ReadFile(filepath.Join(Must(f.find(t.Context(), s)), "b"))); string(got) != "abc" {
			t.Errorf("the file holds %q", got)
		}
	}
	if requests != 2 || reported != 3 {
		t.Errorf("made %d requests and reported %d bytes, want 2 and 3", requests, reported)
	}

	own := filepath.Join(os.Getenv("COPPICE_DATA"), "letters")
	OK(t, os.Mkdir(own, 0o755))
	OK(t, os.WriteFile(filepath.Join(own, "a"), nil, 0o644))
	if dir := Must(f.find(t.Context(), s)); dir != own {
		t.Errorf("found %s, want %s", dir, own)
	}
}

func TestADownloadIsTriedAgain(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch try := requests.Add(1); {
		case r.URL.Path == "/gone":
			w.WriteHeader(http.StatusNotFound)
		case r.URL.Path == "/stalls" || try == 2:
			Must(w.Write([]byte("a")))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case try == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			Must(w.Write([]byte("abc")))
		}
	}))
	defer server.Close()
	fetch := func(path string) error {
		requests.Store(0)
		return Finder{
			StallTimeout: 300 * time.Millisecond,
		}.fetch(
			t.Context(),
			download{"a", server.URL + path, "900150983cd24fb0d6963f7d28e17f72"},
			t.TempDir(),
		)
	}
	OK(t, fetch("/flaky"))
	Fails(t, fetch("/stalls"), "sent nothing for 300ms")
	if Fails(t, fetch("/gone"), "404"); requests.Load() != 1 {
		t.Errorf("a file that is gone was asked for %d times, want once", requests.Load())
	}
}
