package record

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
)

func stored(inventory string) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{"inventory.json": inventory}}
}

// Clusters hold this format, so the sample must never be edited to make the test pass.
func TestAFormat1InventoryOpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/inventory-1.json")
	require.NoError(t, err)
	inventory, err := ParseInventory(stored(string(sample)))
	require.NoError(t, err)
	assert.JSONEq(t, string(sample), object.Text(inventory.Object().Object, "data", "inventory.json"))
	assert.Equal(t, "canary shift shop", inventory.Step.Resume())
	assert.Len(t, inventory.Installed(), 1)
}

func TestAFormat1ConfigOpensWhole(t *testing.T) {
	const sample = `{"format": 1, "text": "apiVersion: meshup/v1\n", "files": {"values.yaml": "a: b\n"}}`
	config := &Config{}
	require.NoError(t, decode(ConfigRef, []byte(sample), config, &config.Format))
	secret, err := object.As[corev1.Secret](config.Object())
	require.NoError(t, err)
	assert.JSONEq(t, sample, string(secret.Data["config.json"]))
}

func TestARecordThatCannotBeReadSaysWhy(t *testing.T) {
	_, err := ParseInventory(stored(`{"format": 2, "components": {"shaped": "otherwise"}}`))
	assert.ErrorContains(t, err, "was written by a newer meshup (format 2)")
	_, err = ParseInventory(stored(`{"format": 1, "comp`))
	assert.ErrorContains(t, err, "ConfigMap meshup-system/meshup-inventory: cannot be read")
}
