package values

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/text"
)

// Secrets returns the values to mask: those at secretPaths, and those whose key or content gives them away.
func Secrets(values map[string]any, secretPaths []string) []string {
	var secrets []string
	for _, secret := range find(values, secretPaths) {
		secrets = append(secrets, secret.parts...)
		if secret.whole {
			secrets = append(secrets, secret.text)
		}
	}
	return secrets
}

// SecretsOfObjects returns the values in objects whose key or content gives them away.
func SecretsOfObjects(objects []object.Object) (secrets []string) {
	for _, o := range objects {
		if o.GetKind() != object.KindCRD { // a schema only describes passwords
			secrets = append(secrets, Secrets(o.Object, nil)...)
		}
	}
	return secrets
}

// secret is a value that is, or holds, a secret.
type secret struct {
	path []string
	text string
	// whole is false for a file's text, of which only parts are secret: the rest is what a diff is there to show.
	whole bool
	parts []string
}

func find(values map[string]any, secretPaths []string) (found []secret) {
	for _, path := range SecretLooking(values) {
		leaf, _ := at(values, path)
		s := secret{path: path, text: scalar(leaf), parts: secretParts(scalar(leaf))}
		s.whole = len(s.parts) == 0 || text.LooksSecret(keyOf(values, path)) || !strings.Contains(s.text, "\n")
		found = append(found, s)
	}
	for _, setKey := range secretPaths {
		if value, set := Lookup(values, setKey); set {
			found = append(found, secret{path: pathOf(setKey), text: value, whole: true})
		}
	}
	return found
}

// secretParts finds the secrets inside a text: a private key, a credential in an address, or a setting whose name says so.
func secretParts(value string) []string {
	parts := privateKeyInText.FindAllString(value, -1)
	for _, match := range secretURLInText.FindAllStringSubmatch(value, -1) {
		parts = append(parts, cmp.Or(match[1:]...))
	}
	for _, setting := range slices.Concat(settingInText.FindAllStringSubmatch(value, -1), settingInLine.FindAllStringSubmatch(value, -1)) {
		content := strings.Trim(setting[2], "\"', \r")
		if text.LooksSecret(setting[1]) && !notLiteral.MatchString(content) {
			parts = append(parts, content)
		}
	}
	return parts
}

var (
	settingInText    = regexp.MustCompile(`(?m)^[\s-]*"?([\w.-]+)"?[ \t]*[:=][ \t]*(\S.*)$`)
	privateKeyInText = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	authorization    = regexp.MustCompile(`^((?i:authorization): )?(Bearer|Basic) [\w+/=.~-]{8,}$`)
	// settingInLine is a setting among others: in a connection string, a query, a command line or JSON.
	settingInLine = regexp.MustCompile(`([\w.-]+)(?:=|"\s*:\s*)('[^']*'|"(?:[^"\\]|\\.)*"|[^\s;&?"'{\[][^\s;&"']*)`)
	// notLiteral is a switch, or a reference to a secret that is elsewhere.
	notLiteral = regexp.MustCompile(`^(|true|false|null|\$\(\w+\)|\$\{\w+\}|\{\{.*\}\})$`)
	// secretURLInText has one group for each place where an address carries a credential.
	secretURLInText = regexp.MustCompile(strings.Join([]string{
		`(://[^/\s:@]*:[^/\s@]+@)`,
		`https?(://[^/\s:@]+@)`,
		`(://[^/\s:@]{16,}@)`,
		`(:[^\s:@]+@)(?:tcp|unix)\(`,
		`[?&]((?i:key|sig|signature|auth|x-amz-signature)=[^\s&"']+)`,
		`((?:hooks\.slack\.com|/api/webhooks|webhook\.office\.com)/[^\s"']+)`,
	}, "|"))
)

// SecretLooking returns, in order, the paths of the values whose key or content says that they are secret.
func SecretLooking(values map[string]any) (paths [][]string) {
	walk(values, nil, func(path []string, leaf any) {
		if _, isBool := leaf.(bool); leaf == nil || leaf == "" || isBool {
			return
		}
		// Grafana keeps a data source's secrets, under any key, in secureJsonData.
		if text.LooksSecret(keyOf(values, path)) || slices.Contains(path, "secureJsonData") || holdsSecret(scalar(leaf)) {
			paths = append(paths, path)
		}
	})
	slices.SortFunc(paths, slices.Compare)
	return paths
}

var (
	drawnText = regexp.MustCompile(`^[\w+/=.-]*[A-Za-z0-9]{20}[\w+/=.-]*$`)
	// Words and names mix letters and digits at an end, if at all; drawn text does so throughout.
	digitThenLetter = regexp.MustCompile(`[0-9][A-Za-z]`)
	publicKey       = regexp.MustCompile(`(?i)tag$|digest|sha\d*$|checksum|hash|commit|version|image|bundle|cert|crt|pem|fingerprint`)
)

// MaybeSecret adds to SecretLooking the values at secretPaths, and those that read as drawn at
// random, whatever their key. It is for what goes into a file, where a wrong guess the other way would be a leak.
func MaybeSecret(values map[string]any, secretPaths []string) [][]string {
	paths := SecretLooking(values)
	for _, setKey := range secretPaths {
		if _, found := Lookup(values, setKey); found {
			paths = append(paths, pathOf(setKey))
		}
	}
	walk(values, nil, func(path []string, leaf any) {
		value, _ := leaf.(string)
		looksDrawn := drawnText.MatchString(value) && len(digitThenLetter.FindAllString(value, 2)) == 2
		if looksDrawn && !publicKey.MatchString(keyOf(values, path)) {
			paths = append(paths, path)
		}
	})
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

// keyOf is the last key of a path or, for an environment variable's value, the variable's name.
func keyOf(values map[string]any, path []string) string {
	if name, _ := at(values, append(slices.Clone(path[:len(path)-1]), "name")); path[len(path)-1] == "value" && name != nil {
		return scalar(name)
	}
	return path[len(path)-1]
}

func holdsSecret(value string) bool {
	hasKey := strings.Contains(value, privateKeyMark) || encodesPrivateKey(value)
	return hasKey || authorization.MatchString(value) || len(secretParts(value)) > 0
}

const privateKeyMark = "PRIVATE KEY-----"

func encodesPrivateKey(value string) bool {
	decoded, _ := base64.StdEncoding.DecodeString(value) // most values are not base64, and then hold no key that way
	return strings.Contains(string(decoded), privateKeyMark)
}

// shellVariable is a reference that notLiteral leaves out, since in a chart's values it may be a password.
var shellVariable = regexp.MustCompile(`\$([A-Z_][A-Z0-9_]*)\b`)

// MaskWords returns a command line, or other words that have no key, with each that holds a secret masked.
func MaskWords(words ...string) []string {
	masked := slices.Clone(words)
	for i, word := range words {
		literal := shellVariable.ReplaceAllString(word, "$${$1}")
		if i > 0 && isFlag(words[i-1]) && !isFlag(word) && !strings.Contains(words[i-1], "=") {
			literal = words[i-1] + "=" + literal
		}
		if holdsSecret(literal) || authorization.MatchString(word) {
			masked[i] = text.Masked
		}
	}
	return masked
}

func isFlag(word string) bool { return strings.HasPrefix(word, "-") }

// Withhold takes the value at path out of values, and returns the --set key that puts it back.
func Withhold(values map[string]any, path []string) (setKey string) {
	for depth, key := range path {
		parent, _ := at(values, path[:depth])
		last := depth == len(path)-1
		switch parent := parent.(type) {
		case []any:
			setKey += "[" + key + "]"
			if last {
				index, _ := strconv.Atoi(key) // walk wrote it
				parent[index] = ""
			}
		case map[string]any:
			setKey += "." + helm.EscapeKey(key)
			if last {
				delete(parent, key)
			}
		}
	}
	return setKey[1:]
}
