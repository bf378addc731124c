//go:build unix

package gate

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/problem"
	"meshup/engine/text"
)

func failureOf(t *testing.T, args ...string) problem.Problem {
	t.Helper()
	known := &text.Masker{}
	known.Add("from-a-release")
	err := Command{Args: args}.Run(t.Context(), []string{"SMOKE_TOKEN=from-a-variable"}, known)
	require.Error(t, err)
	return problem.From(err)[0]
}

func TestWhatACommandPrintsIsMasked(t *testing.T) {
	t.Parallel()
	const privateKey = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----"
	for printed, want := range map[string]string{
		"login with password=hunter2 failed":                                        "login with password=(secret) failed",
		"12:00 ERROR api_key: hunter2 was refused":                                  "12:00 ERROR api_key: (secret) was refused",
		`{"user":"app","token":"hunter2"}`:                                          `{"user":"app","token":"(secret)"}`,
		`msg="sent token=hunter2" code=401`:                                         `msg="sent token=(secret)" code=401`,
		"url=https://shop/?token=hunter2&page=2":                                    "url=https://shop/?token=(secret)&page=2",
		"> Authorization: Bearer hunter2.hunter2":                                   "> Authorization: Bearer (secret)",
		"+ login --password hunter2 --quick":                                        "+ login --password (secret) --quick",
		"dial postgres://app:hunter2@db/shop":                                       "dial postgres(secret)db/shop",
		"\x1b[1mpassword\x1b[0m=hunter2":                                            "password=(secret)",
		"token=hunter2\nhunter2 has expired":                                        "token=(secret)\n(secret) has expired",
		"signed in with from-a-variable":                                            "signed in with (secret)",
		"signed in with from-a-release":                                             "signed in with (secret)",
		"its key is\n" + privateKey:                                                 "its key is\n(secret)",
		`body="{\"password\":\"hunter2\"}"`:                                         `body="{\"password\":\"(secret)\"}"`,
		"client-key-data: " + base64.StdEncoding.EncodeToString([]byte(privateKey)): "client-key-data: (secret)",
		"GET /cart: 503, with --use-token=true":                                     "GET /cart: 503, with --use-token=true",
		"--- PASS: TestCart\nfailed: basic checkout":                                "--- PASS: TestCart\nfailed: basic checkout",
	} {
		failed := failureOf(t, "sh", "-c", `cat "$0"; exit 1`, fileWith(t, printed))
		assert.Equal(t, want, strings.Join(failed.Evidence, "\n"))
	}
}

func TestACommandsOwnArgumentsAreMaskedInItsFailure(t *testing.T) {
	t.Parallel()
	failed := failureOf(t, "sh", "-c", `echo "tried $2"; exit 1`, "sh", "--password", "correct horse")
	assert.Equal(t, []string{"tried (secret)"}, failed.Evidence)

	assert.NotContains(t, failureOf(t, "./smoke.sh --password=hunter2").Error(), "hunter2")
}

func TestCuttingLongOutputUncoversNoSecret(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		secret string
		// after is how many bytes follow it.
		after int
	}{
		"between a key and its value": {"password=hunter2", shownOutput - len("hunter2")},
		"inside a known secret":       {"from-a-release", shownOutput - len("release")},
	} {
		printed := strings.Repeat("earlier\n", keptOutput) + c.secret + "\n" + strings.Repeat(".", c.after-1)
		shown := strings.Join(failureOf(t, "sh", "-c", `cat "$0"; exit 1`, fileWith(t, printed)).Evidence, "\n")
		assert.Equal(t, "secret)", strings.TrimRight(shown, ".\n"), name)
	}
}

func TestTheWorkingFolderIsNoPassword(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	assert.Equal(t, []string{dir}, failureOf(t, "sh", "-c", "pwd; exit 1").Evidence)
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "printed")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
