package values

import (
	"cmp"
	"regexp"
	"strings"

	"meshup/engine/text"
)

var (
	// labelInText is what may announce a value, anywhere in a line: a key, or a flag.
	labelInText = regexp.MustCompile(`[\w.-]+\\?["']?[ \t]*[:=][ \t]*|\B-[\w.-]+[ \t]+`)
	// labelledValue is in quotes, or else one word that is no flag.
	labelledValue       = regexp.MustCompile(`^(?:'([^'\n]*)'|"((?:[^"\\\n]|\\.)*)"|\\"([^"\\\n]*)|([^\s;&"'{\[-][^\s;&"']*))`)
	authorizationInText = regexp.MustCompile(`(?:(?i:authorization\W+\w+)|\bBearer) ([\w+/=.~-]{8,})`)
	// passedTest is how test runners report a success. As a key, it would read as short for password.
	passedTest = regexp.MustCompile(`(?m)(^|\s)PASS:`)
)

// SecretsInOutput returns the secrets in what a program has printed: those that a value could hold, and those that a key,
// a flag or a header announces in the middle of a line.
func SecretsInOutput(output string) []string {
	output = passedTest.ReplaceAllString(output, "$1")
	secrets := secretParts(output)
	for _, header := range authorizationInText.FindAllStringSubmatch(output, -1) {
		secrets = append(secrets, header[1])
	}

	for _, at := range labelInText.FindAllStringIndex(output, -1) {
		label := strings.Trim(output[at[0]:at[1]], "-\\\"':= \t")
		if !text.LooksSecret(label) {
			continue
		}
		groups := labelledValue.FindStringSubmatch(output[at[1]:])
		if groups == nil {
			continue
		}
		if value := cmp.Or(groups[1:]...); !notLiteral.MatchString(value) {
			secrets = append(secrets, value)
		}
	}

	for word := range strings.FieldsSeq(output) {
		if word = strings.Trim(word, `"',`); encodesPrivateKey(word) {
			secrets = append(secrets, word)
		}
	}
	return secrets
}

// SecretsInEnvironment returns the secrets among variables, each written NAME=value.
func SecretsInEnvironment(variables []string) []string {
	byName := map[string]any{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		isWorkingFolder := name == "PWD"
		if !isWorkingFolder && !notLiteral.MatchString(value) {
			byName[name] = value
		}
	}
	return Secrets(byName, nil)
}
