package fission

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/engine/yamldoc"
	"meshup/presets/addontest/fakecluster"
	"meshup/presets/spec"
)

func TestTheRoutersLoginStaysTheSame(t *testing.T) {
	doc, err := yamldoc.Parse("meshup.yaml", []byte("addons: {fission: {}}"))
	require.NoError(t, err)
	router := func(signingKey string, live ...object.Object) object.Object {
		env := &spec.Env{Doc: doc, Key: key}
		block := &spec.Chart{Values: spec.Values{}.Set("authentication.enabled", true).Set("authentication.jwtSigningKey", signingKey)}
		chosen := env.Chosen(env.PlaceAddon(t.Context(), name, name, block))
		env.Cluster = fakecluster.With(live...)
		secrets := passwords(t.Context(), env, name, chosen)
		require.Len(t, secrets, 1)
		return secrets[0]
	}
	field := func(secret object.Object, key string) string { return object.Text(secret.Object, "data", key) }

	first := router("")
	for _, drawn := range []string{"password", "jwtSigningKey"} {
		assert.NotEqual(t, field(first, drawn), field(router(""), drawn), "each installation has its own "+drawn)
	}
	assert.Equal(t, first, router("", first))
	assert.Equal(t, first, router(text.Masked, first), "a secret value that is not at hand stays as installed")
	own := router("own", first)
	assert.Equal(t, "b3du", field(own, "jwtSigningKey"))
	assert.Equal(t, field(first, "password"), field(own, "password"))
}
