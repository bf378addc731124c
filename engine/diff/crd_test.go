package diff

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, labels: {team: a}}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets, shortNames: [w]}
  versions:
    - name: v1
      served: true
      deprecated: false
      schema:
        openAPIV3Schema:
          type: object
          required: [size]
          properties:
            size: {type: integer, maximum: 9, default: 1}
            free: {type: object, additionalProperties: {}}
            ports: {type: array, x-kubernetes-patch-strategy: merge, items: {type: string, enum: [http, tcp]}}
`

func TestTheQuickComparisonOfACRDAgreesWithTheWholeOne(t *testing.T) {
	stored := strings.NewReplacer("x-kubernetes-patch-strategy: merge, ", "", "      deprecated: false\n", "").Replace(widgets)
	crd := func(manifest string) object.Object {
		objects, err := object.Parse([]byte(manifest))
		require.NoError(t, err)
		return objects[0]
	}

	for name, test := range map[string]struct {
		from, to string
		changed  bool
	}{
		"as the server stores it": {},
		"another's label":         {"{team: a}", "{team: a, tier: b}", false},
		"an added field":          {"size: {", "colour: {type: string}\n            size: {", false},
		"an edited label":         {"team: a", "team: b", true},
		"an edited bound":         {"maximum: 9", "maximum: 8", true},
		"an edited default":       {"default: 1", "default: {a: 1}", true},
		"a lost field":            {"free: {type: object, additionalProperties: {}}", "", true},
		"a shorter list":          {"[http, tcp]", "[http]", true},
		"a longer list":           {"[size]", "[size, free]", true},
		"another order":           {"[http, tcp]", "[tcp, http]", true},
		"a false turned true":     {"served: true", "served: true\n      deprecated: true", true},
		"an added version":        {"  versions:", "  versions:\n    - {name: v2}", true},
	} {
		t.Run(name, func(t *testing.T) {
			wanted, live := crd(widgets), crd(strings.Replace(stored, test.from, test.to, 1))
			for _, previous := range []object.Object{nil, wanted} {
				whole, err := compare(previous, wanted, live, nil)
				require.NoError(t, err)
				require.Equal(t, test.changed, whole.Changed())

				quick := unchangedCRD(previous, wanted, live, nil)
				require.Equal(t, test.changed, quick == nil)
				if quick != nil {
					require.Equal(t, whole.Rerendered(), quick.Rerendered())
				}
			}
		})
	}
}
