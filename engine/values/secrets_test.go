package values

import (
	"encoding/base64"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"meshup/engine/helm"
	"meshup/engine/text"
)

func TestWhatIsWithheldGoesBackWhereItWas(t *testing.T) {
	var original map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(`
admin: {user: root, password: hunter22, existingSecret: admin, pin.token: 12345678, useToken: true}
env: [{name: DB_PASSWORD, value: pa55}, {name: MODE, value: fast}]
urls: [https://example.com/a, "postgres://app:pa55@db/app"]
a=b,c: {apiKey: k3y}
config: "level: debug\nsmtp_password: pa55\n"
notes: "level: debug\n"
pem: `+base64.StdEncoding.EncodeToString([]byte("-----BEGIN EC PRIVATE KEY-----"))), &original))

	rest := helm.PlainValues(original)
	layers := []Layer{{Values: rest}}
	var keys []string
	for _, path := range SecretLooking(rest) {
		keys = append(keys, Withhold(rest, path))
		layers = append(layers, Layer{SecretPath: keys[len(keys)-1]})
	}
	assert.Equal(t, []string{`a\=b\,c.apiKey`, "admin.password", `admin.pin\.token`, "config", "env[0].value", "pem", "urls[1]"}, keys)
	assert.Empty(t, SecretLooking(rest))

	merged, problems := Merge(layers, original, false)
	require.Empty(t, problems)
	original["admin"].(map[string]any)["pin.token"] = "12345678" // a secret value is always text
	assert.Equal(t, original, merged.Values)
	assert.NotContains(t, Secrets(original, nil), "level: debug\nsmtp_password: pa55\n", "only the secret line of a file is masked")
}

func TestAPrivateKeyIsMaskedWhateverItsLastLineLooksLike(t *testing.T) {
	const key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIFirstLineOfTheKey\nLastLineOfTheKey==\n-----END EC PRIVATE KEY-----\n"
	for _, value := range []string{key, "level: debug\npem: |\n" + key} {
		var masker text.Masker
		masker.Add(Secrets(map[string]any{"anything": value}, nil)...)
		assert.NotContains(t, masker.Mask(value), "OfTheKey")
	}
}

func TestAnInstalledSecretIsNotGivenToAnotherItemOfAList(t *testing.T) {
	for _, c := range []struct {
		was, now string
		kept     bool
	}{
		{"{name: ops, every: 1m, key: s}", "{name: ops, every: 5m}", true},
		{"{name: ops, key: s}", "{name: dev}", false},
		{"{job_name: x, key: s}", "{job_name: inserted}", false},
		{"{host: a, port: 443, key: s}", "{host: a, port: 443}", true},
		{"{host: a, username: u, key: s}", "{host: b, username: u}", false},
	} {
		var installed, wanted map[string]any
		require.NoError(t, errors.Join(yaml.Unmarshal([]byte("list: ["+c.was+"]"), &installed), yaml.Unmarshal([]byte("list: ["+c.now+"]"), &wanted)))
		_, problems := Merge([]Layer{{Values: wanted}, {SecretPath: "list[0].key"}}, installed, false)
		assert.Equal(t, c.kept, len(problems) == 0, c.now)
	}
}

func TestTextThatWasDrawnAtRandomStaysOutOfFiles(t *testing.T) {
	const hex = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
	for _, c := range []struct {
		key, value string
		withheld   bool
	}{
		{"VAULT_ROLE_ID", hex, true},
		{"dsn", "v2.Qm7xT0pLw9Zr4KcV8nHd1sYb==", true},
		{"password", hex, true},
		{"declared", "plain words", true},
		{"httpHeaderValue1", "Bearer some-token", true},
		{"title", "Basic settings for all", false},
		{"tag", hex, false},
		{"caBundle", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUM", false},
		{"nodePool", "gke-prod-default-pool-1a2b3c4d", false},
		{"policy", "ELBSecurityPolicy-TLS13-1-2-2021-06", false},
		{"gate", "InPlacePodVerticalScalingV2", false},
		{"role", "arn:aws:iam::123456789012:role/mesh", false},
	} {
		assert.Equal(t, c.withheld, len(MaybeSecret(map[string]any{c.key: c.value}, []string{"declared"})) == 1, c.key)
	}
}
