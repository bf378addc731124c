package values

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/helm"
	"meshup/engine/text"
)

// Secrets returns the values to mask: those at secretPaths, and those whose key or content gives them away.
func Secrets(values map[string]any, secretPaths []string) []string {
	var secrets []string
	for _, path := range secretPaths {
		if secret, ok := Lookup(values, path); ok {
			secrets = append(secrets, secret)
		}
	}
	for _, path := range SecretLooking(values) {
		// A file's text is masked only where it is secret: the rest of it is what a diff is there to show.
		leaf, _ := at(values, path)
		parts := privateKeyInText.FindAllString(scalar(leaf), -1)
		for _, setting := range settingInText.FindAllStringSubmatch(scalar(leaf), -1) {
			if secretSetting(setting) {
				parts = append(parts, strings.Trim(setting[2], `"', `))
			}
		}
		if secrets = append(secrets, parts...); len(parts) == 0 || text.LooksSecret(keyOf(values, path)) || !strings.Contains(scalar(leaf), "\n") {
			secrets = append(secrets, scalar(leaf))
		}
		secrets = append(secrets, secretURLInText.FindAllString(scalar(leaf), -1)...)
	}
	return secrets
}

var (
	settingInText    = regexp.MustCompile(`(?m)^[\s-]*"?([\w.-]+)"?[ \t]*[:=][ \t]*(\S.*)$`)
	privateKeyInText = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	authorization    = regexp.MustCompile(`^(Bearer|Basic) [\w+/=.~-]{8,}$`)
	// The password in a URL, or the path of one that is itself the credential.
	secretURLInText = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@|(hooks\.slack\.com|/api/webhooks|webhook\.office\.com)/[^\s"']+`)
)

func secretSetting(match []string) bool {
	return text.LooksSecret(match[1]) || secretURLInText.MatchString(match[2])
}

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
		if value, _ := leaf.(string); drawnText.MatchString(value) && len(digitThenLetter.FindAllString(value, 2)) == 2 && !publicKey.MatchString(keyOf(values, path)) {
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
	const privateKey = "PRIVATE KEY-----"
	decoded, _ := base64.StdEncoding.DecodeString(value) // most values are not base64, and then hold no key that way
	return strings.Contains(value, privateKey) || strings.Contains(string(decoded), privateKey) || secretURLInText.MatchString(value) ||
		authorization.MatchString(value) ||
		slices.ContainsFunc(settingInText.FindAllStringSubmatch(value, -1), secretSetting)
}

// Withhold takes the value at path out of values, and returns the --set key that puts it back.
func Withhold(values map[string]any, path []string) (setKey string) {
	for depth, key := range path {
		parent, _ := at(values, path[:depth])
		last := depth == len(path)-1
		switch parent := parent.(type) {
		case []any:
			if setKey += "[" + key + "]"; last {
				index, _ := strconv.Atoi(key) // walk wrote it
				parent[index] = ""
			}
		case map[string]any:
			if setKey += "." + helm.EscapeKey(key); last {
				delete(parent, key)
			}
		}
	}
	return setKey[1:]
}
