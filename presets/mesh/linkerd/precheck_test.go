package linkerd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/kit/precheck"
	"meshup/presets/spec"
)

func TestUpgradeNotesAreReportedOnlyWhereTheyHold(t *testing.T) {
	annotated := func(key, value string) precheck.Cluster {
		return precheck.Cluster{Namespaces: []kube.Metadata{{Ref: object.Namespace("shop"), Annotations: map[string]string{key: value}}}}
	}
	set := func(key, value string) precheck.Cluster {
		return precheck.Cluster{Settings: []precheck.Setting{{Component: controlPlaneName, Key: key, Value: value}}}
	}
	for name, c := range map[string]struct {
		cluster precheck.Cluster
		hasCNI  bool
		want    string
	}{
		"a plain mesh":         {want: "^$"},
		"an old pin":           {cluster: annotated(pinAnnotation, "edge-25.10.7"), want: "(?s)^error.*Namespace shop asks for edge-25.10.7.*pinned-proxies"},
		"an old pin, with CNI": {cluster: annotated(pinAnnotation, "edge-25.10.7"), hasCNI: true, want: "^$"},
		"a recent pin":         {cluster: annotated(pinAnnotation, "edge-25.11.3"), want: "^$"},
		"a tag of one's own":   {cluster: annotated(pinAnnotation, "1.0.0"), want: "^$"},
		"a pin in the values":  {cluster: set("proxy.image.version", "edge-25.9.4"), want: "(?s)^error.*the value proxy.image.version"},
		"an init image":        {cluster: set("proxyInit.image.name", "init"), want: "(?s)^warning.*the value proxyInit.image.name"},
		"the same, annotated":  {cluster: annotated("config.linkerd.io/init-image-version", "v2"), want: "(?s)^warning.*Namespace shop"},
	} {
		found := precheck.Load(spec.Linkerd).Judge("2025.10.7", "2026.6.3", c.cluster, upgradeFindings(c.cluster, c.hasCNI))
		assert.Regexp(t, c.want, found.Report(), name)
	}
}

func TestOnlyANewerVersionInTheFileIsAnUpgrade(t *testing.T) {
	installed := &record.Inventory{Components: []record.Entry{{Name: controlPlaneName, Version: "2025.10.7"}}}
	upgrade := []spec.Move{{From: "2025.10.7", To: "2026.6.3"}}
	for block, want := range map[string][]spec.Move{
		"{version: 2026.6.3}": upgrade, "{version: edge-26.6.3}": upgrade, "{version: 2025.10.7}": nil, "{version: 2025.9.4}": nil, "{}": nil,
	} {
		wanted, err := yamldoc.Parse("meshup.yaml", []byte("linkerd: "+block))
		require.NoError(t, err)
		assert.Equal(t, want, mesh{}.MovesBetween(nil, wanted, installed), block)
		assert.Empty(t, mesh{}.MovesBetween(nil, wanted, &record.Inventory{}), "a first install")
	}
}
