package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

func parsed(t *testing.T, kind, fields string) object.Object {
	t.Helper()
	objects, err := object.Parse([]byte("{apiVersion: test/v1, kind: " + kind + ", " + fields + "}"))
	require.NoError(t, err)
	return objects[0]
}

func TestWhichCRDWouldBeADowngrade(t *testing.T) {
	marked := func(marks string) object.Object { return parsed(t, object.KindCRD, "metadata: {name: c, "+marks+"}") }
	for name, c := range map[string]struct {
		wanted, live string
		downgrade    bool
	}{
		"an older label":      {"labels: {app.kubernetes.io/version: 1.9.0}", "labels: {app.kubernetes.io/version: 1.30.3}", true},
		"an older annotation": {"annotations: {bundle-version: v1.2.1}", "annotations: {bundle-version: v1.4.0}", true},
		"a newer one":         {"labels: {version: 1.30.3}", "labels: {version: 1.29.6}", false},
		"a live one unmarked": {"labels: {version: 1.29.6}", "labels: {}", false},
		"only its generator": {
			"annotations: {controller-gen.kubebuilder.io/version: v0.1.0}", "annotations: {controller-gen.kubebuilder.io/version: v0.2.0}", false,
		},
		"a mark that is no version": {"labels: {version: edge}", "labels: {version: 1.0.0}", false},
	} {
		assert.Equal(t, c.downgrade, newerCRD(marked(c.wanted), marked(c.live)), name)
	}
}

func TestAStoredVersionMustNotBeDropped(t *testing.T) {
	live := parsed(t, object.KindCRD, "metadata: {name: c}, status: {storedVersions: [v1alpha1, v1]}")
	serving := func(versions string) object.Object {
		return parsed(t, object.KindCRD, "metadata: {name: c}, spec: {versions: ["+versions+"]}")
	}
	assert.Equal(t, "v1alpha1", strandedVersion(serving("{name: v1}"), live))
	assert.Empty(t, strandedVersion(serving("{name: v1alpha1, served: false}, {name: v1}"), live))
}

func TestWhichClaimsAreAStatefulSetsOwn(t *testing.T) {
	set := parsed(t, "StatefulSet", "metadata: {name: db}, spec: {volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]}")
	for claim, own := range map[string]bool{
		"data-db-0": true, "wal-db-12": true, "data-db": false, "data-db-backup-0": false, "data-db-2-0": false, "old-data-db-0": false, "7": false,
	} {
		assert.Equal(t, own, madeBy(set, claim), claim)
	}
}
