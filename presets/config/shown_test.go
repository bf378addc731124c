package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/record"
)

func TestACredentialOutsideValuesIsNeitherShownNorSaved(t *testing.T) {
	for name, test := range map[string]struct {
		text   string
		secret bool
	}{
		"a repository's password": {`addons: {certManager: {repo: "https://bob:hunter2@charts.example.com"}}`, true},
		"a repository's token":    {`releases: [{name: a, chart: a, repo: "https://charts.example.com/?token=hunter2"}]`, true},
		"a registry's password":   {`releases: [{name: a, chart: "oci://bob:hunter2@example.com/a"}]`, true},
		"a flag with its value":   {`rollout: {gate: {command: [./smoke.sh, --token=hunter2]}}`, true},
		"a flag before its value": {`rollout: {gate: {command: [./smoke.sh, --api-key, hunter2]}}`, true},
		"a header":                {`rollout: {gate: {command: [curl, -H, "Authorization: Bearer hunter2hunter2"]}}`, true},
		"a variable":              {`rollout: {gate: {command: [sh, -c, "./smoke.sh --token=$TOKEN"]}}`, false},
		"a switch":                {`rollout: {gate: {command: [./smoke.sh, --no-token, --quick]}}`, false},
		"names of secrets":        {`{imagePullSecrets: [token, pull], releases: [{name: a, secretValues: {password: {env: PASSWORD}}}]}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &record.Config{Text: test.text + "\n"}
			assert.NotContains(t, Diff(nil, stored), "hunter2")
			assert.Equal(t, test.secret, len(FilesWithSecrets(stored, mainFile)) > 0)
		})
	}
}

func TestADiffSaysThatOnlyASecretChanged(t *testing.T) {
	for name, with := range map[string]func(secret string) *record.Config{
		"meshup.yaml": func(secret string) *record.Config {
			return &record.Config{Text: "releases: [{name: a, values: {password: " + secret + "}}]\n"}
		},
		"values.yaml": func(secret string) *record.Config {
			return &record.Config{Text: "releases: [{name: a, valuesFiles: [values.yaml]}]\n", Files: map[string]string{"values.yaml": "password: " + secret}}
		},
		"secret.yaml": func(secret string) *record.Config {
			manifest := "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: " + secret + "}}"
			return &record.Config{Text: "releases: [{name: a, manifests: [secret.yaml]}]\n", Files: map[string]string{"secret.yaml": manifest}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			diff := Diff(with("hunter2"), with("hunter3"))
			assert.Contains(t, diff, "+++ "+name)
			assert.NotContains(t, diff, "hunter")
			assert.Empty(t, Diff(with("hunter2"), with("hunter2")))
		})
	}
}
