package text

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClean(t *testing.T) {
	for dirty, want := range map[string]string{
		"\x1b[2J\x1b[31mred\x1b[0m":         "red",
		"\x1b]0;title\x07after":             "after",
		"\x1b]52;c;unfinished\nnext line":   "\nnext line",
		"over\rwritten\b\x00\u009b":         "overwritten",
		"bad \xff\xfe bytes":                "bad \uFFFD bytes",
		"turn\u202eed\ttab, 日本語 and ✓ stay": "turned  tab, 日本語 and ✓ stay",
	} {
		assert.Equal(t, want, Clean(dirty))
	}
}

func TestASecretIsMaskedInEveryFormThatTemplatesGiveIt(t *testing.T) {
	const secret = `p@ss"w<o>rd'42`
	var masker Masker
	masker.Add(secret, "line one of a key\nline two of a key\n", "ab", "")
	quoted, _ := json.Marshal(secret)
	for shown, want := range map[string]string{
		"url=db://u:" + secret + "@host": "url=db://u:(secret)@host",
		string(quoted):                   `"(secret)"`,
		"    line two of a key":          "    (secret)",
		"ab":                             "(secret)",
		"table":                          "table",
		base64.StdEncoding.EncodeToString([]byte(secret)): "(secret)",
	} {
		assert.Equal(t, want, masker.Mask(shown))
	}
	assert.Equal(t, "(secret)", masker.Safe(secret[:4]+"\x1b[1m"+secret[4:]))

	random := rand.New(rand.NewPCG(1, 1))
	for range 50 {
		wrapped := strings.Repeat("x", random.IntN(9)) + secret + strings.Repeat("y", random.IntN(9))
		assert.Contains(t, masker.Mask(base64.StdEncoding.EncodeToString([]byte(wrapped))), Masked, wrapped)
	}
}

func TestLooksSecretTellsAValueFromTheNameOfASecret(t *testing.T) {
	for _, key := range []string{"adminPassword", "api_key", "token", "clientSecret", "tls.key", "keyPEM", "secret",
		"APPLICATION_SECRET",
		"AUTHENTICATION_TOKEN",
		"USER_TOKEN",
		"CLICKHOUSE_TOKEN",
		"EXTERNAL_API_TOKEN",
		"externalClientSecret",
		"passphrase",
		"encryptionKey"} {
		assert.True(t, LooksSecret(key), key)
	}
	for _, key := range []string{"existingSecret", "pullSecret", "secretName", "passwordKey", "topologyKey", "key", "automountServiceAccountToken"} {
		assert.False(t, LooksSecret(key), key)
	}
}
