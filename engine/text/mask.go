package text

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Masked stands where a secret was.
const Masked = "(secret)"

// A shorter secret is masked only where it stands alone: inside other text it
// would hit so many innocent words that their pattern would give it away.
const shortestEmbedded = 4

var (
	secretKey = regexp.MustCompile(`(?i)(password|passwd|passphrase|token|secret|credentials?|` +
		`(api|access|secret|private|signing|tls|client|license|routing|service|encryption|master|auth)[-_.]?key|key[-_.]?pem|\.key)$`)
	// referenceKey reads a key whose words have been set apart by spaces.
	referenceKey = regexp.MustCompile(`\b((existing|external|pull|creds|from|config|tls|ca|cert)( \w+)* secret|` +
		`(use|create|mount|automount)( \w+)* (secret|token))$`)
	// shortKey does too. A web server's proxy_pass and its kin are addresses.
	shortKey    = regexp.MustCompile(`\b(pass|pwd|pw)$`)
	upstreamKey = regexp.MustCompile(`\b(proxy|fastcgi|grpc|uwsgi) pass$`)
	wordBreak   = regexp.MustCompile(`([a-z0-9])([A-Z])|[-_.]`)
)

// LooksSecret reports whether a key's name says that its value is a secret,
// rather than the name of a Secret.
func LooksSecret(key string) bool {
	words := strings.ToLower(wordBreak.ReplaceAllString(key, "$1 $2"))
	if shortKey.MatchString(words) {
		return !upstreamKey.MatchString(words)
	}
	return secretKey.MatchString(key) && (!referenceKey.MatchString(words) || strings.HasSuffix(words, "client secret"))
}

// Masker hides secrets by value, wherever they were copied to. The zero value
// is ready to use, by many goroutines.
type Masker struct {
	mu       sync.RWMutex
	forms    map[string]bool
	replacer *strings.Replacer
}

// Add registers secrets, with the forms that templates give them: quoted,
// indented line by line, and in base64 at any offset.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.forms == nil {
		m.forms = map[string]bool{}
	}
	known := len(m.forms)
	for _, secret := range secrets {
		if strings.TrimSpace(secret) != "" {
			for _, form := range formsOf(secret) {
				m.forms[form] = true
			}
		}
	}

	if len(m.forms) == known {
		return
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, form := range slices.SortedFunc(maps.Keys(m.forms), longestFirst) {
		if len(form) >= shortestEmbedded {
			pairs = append(pairs, form, Masked)
		}
	}
	m.replacer = strings.NewReplacer(pairs...)
}

func formsOf(secret string) []string {
	quoted, _ := json.Marshal(secret)
	forms := []string{
		secret, string(quoted[1 : len(quoted)-1]), strings.Trim(fmt.Sprintf("%q", secret), `"`),
		strings.ReplaceAll(secret, "'", "''"), base64.StdEncoding.EncodeToString([]byte(secret)),
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= 2*shortestEmbedded && !strings.HasPrefix(line, "-----") {
			forms = append(forms, line)
		}
	}
	// Inside a longer base64 text, only the characters that neighbouring bytes have no share in are fixed.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		if from, to := (offset*8+5)/6, (offset+len(secret))*8/6; to-from >= 2*shortestEmbedded {
			forms = append(forms, encoded[from:to])
		}
	}
	return forms
}

// Mask returns s with every known secret hidden.
func (m *Masker) Mask(s string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.replacer == nil {
		return s
	}
	if s != "" && m.forms[s] {
		return Masked
	}
	return m.replacer.Replace(s)
}

// Safe is Mask and Clean together: the last thing done to text before it is shown.
func (m *Masker) Safe(s string) string { return m.Mask(Clean(m.Mask(s))) }

// MaskAll returns a copy of decoded JSON with every string in it masked.
func (m *Masker) MaskAll(value any) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, item := range v {
			out[m.Mask(key)] = m.MaskAll(item)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = m.MaskAll(item)
		}
		return out
	case string:
		return m.Mask(v)
	case int64: // a template that does not quote turns a secret of digits into a number
		if digits := fmt.Sprint(v); len(digits) >= shortestEmbedded && m.Mask(digits) == Masked {
			return Masked
		}
	}
	return value
}
