//go:build unix

package files_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/coppice-ml/coppice/internal/files"
	. "github.com/coppice-ml/coppice/internal/testkit"
)

func TestReplaceHonorsTheUmaskAndKeepsPermissions(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	for umask, want := range map[int]os.FileMode{0o077: 0o600, 0o002: 0o664} {
		path := filepath.Join(t.TempDir(), "a")
		for _, mask := range []int{umask, 0o022} {
			syscall.Umask(mask)
			OK(t, files.Replace(path, []byte("text")))
			if got := Must(os.Stat(path)).Mode(); got != want {
				t.Errorf("a file made under the umask %o has the mode %o, want %o", umask, got, want)
			}
		}
	}
}
