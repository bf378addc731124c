package values

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"meshup/engine/helm"
)

// A StandIn makes up a text to take a secret's place.
type StandIn func(secret string) string

// SameShape changes every letter and digit, and keeps the length and the punctuation, which a chart may check or split at.
func SameShape(secret string) string {
	if !strings.ContainsFunc(secret, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return strings.Repeat("x", len(secret))
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '1':
			return '2'
		case unicode.IsDigit(r):
			return '1'
		case r == 'a' || r == 'A':
			return r + 1
		case unicode.IsUpper(r):
			return 'A'
		case unicode.IsLetter(r):
			return 'a'
		}
		return r
	}, secret)
}

// Unrelated has nothing of the secret: not its length, nor the padding of its base64.
// It is itself the base64 of plain letters, for a chart that decodes it.
func Unrelated(secret string) string {
	const standIn = "c3RhbmRpbnZhbHVl"
	if len(secret)%3 == len(standIn)%3 {
		return standIn + "YWJj"
	}
	return standIn
}

// WithStandIns returns a copy of values in which a stand-in has taken the place of each secret.
func WithStandIns(values map[string]any, secretPaths []string, standIn StandIn) map[string]any {
	replaced := helm.PlainValues(values)
	for _, secret := range find(values, secretPaths) {
		var value any = secret.replaced(standIn)
		if original, _ := at(values, secret.path); !isText(original) {
			if number, err := strconv.ParseFloat(value.(string), 64); err == nil {
				value = number
			}
		}

		last := len(secret.path) - 1
		switch parent, _ := at(replaced, secret.path[:last]); parent := parent.(type) {
		case map[string]any:
			parent[secret.path[last]] = value
		case []any:
			index, _ := strconv.Atoi(secret.path[last]) // walk wrote it
			parent[index] = value
		}
	}
	return replaced
}

func isText(value any) bool {
	_, is := value.(string)
	return is
}

func (s secret) replaced(standIn StandIn) string {
	if s.whole {
		return standIn(s.text)
	}

	var pairs []string
	for _, part := range slices.SortedFunc(slices.Values(s.parts), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, part, standIn(part))
	}
	return strings.NewReplacer(pairs...).Replace(s.text)
}

// holdsSecretAt reports whether the merged value at path is or holds a secret.
func (m *Merged) holdsSecretAt(path []string) bool {
	return slices.ContainsFunc(find(m.Values, m.SecretPaths), func(s secret) bool { return slices.Equal(s.path, path) })
}

// HasUsersSecrets reports whether a user's layer sets a secret. What looks secret in meshup's own layer is a placeholder.
func (m *Merged) HasUsersSecrets() bool {
	return slices.ContainsFunc(find(m.Values, m.SecretPaths), func(s secret) bool {
		layer, _ := m.SetBy(s.path)
		return layer.Origin != FromMeshup
	})
}
