package linkerd

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/presets/addontest/fakecluster"
	"meshup/presets/spec"
)

func TestMulticlusterStaysWhileClustersAreLinked(t *testing.T) {
	remove := func(name string, cluster *kube.Cluster) error {
		return guard(t.Context(), spec.Removal{Cluster: cluster, Inventory: &record.Inventory{}, Goes: func(other string) bool { return other == name }}).Err()
	}
	refusal := remove(multiclusterName, fakecluster.With(link))
	assert.ErrorContains(t, refusal, "still needed by 1 Link")
	assert.ErrorContains(t, refusal, "linkerd-multicluster/east")
	assert.NoError(t, remove(multiclusterName, fakecluster.With()))
	assert.NoError(t, remove(vizName, fakecluster.With(link)))
}

func TestCNIStaysWhileAProxyReliesOnIt(t *testing.T) {
	remove := func(initContainer string) error {
		pod := object.New(object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: "cart"}, map[string]any{
			"spec": map[string]any{"initContainers": []any{map[string]any{"name": initContainer}}},
		})
		object.SetLabel(pod, meshedLabel, "linkerd")
		return guard(t.Context(), spec.Removal{
			Cluster: fakecluster.With(pod), Inventory: &record.Inventory{Components: []record.Entry{{Name: controlPlaneName}}},
			Goes: func(name string) bool { return name == cniName },
		}).Err()
	}
	assert.ErrorContains(t, remove("linkerd-network-validator"), "linkerd-cni: is still needed by 1 meshed pod\n  | Pod shop/cart")
	assert.NoError(t, remove("linkerd-init"))
}
