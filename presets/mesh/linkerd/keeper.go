package linkerd

import (
	"context"
	"maps"
	"slices"
	"time"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/values"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// keeper works out the certificates of one release. Keys go in Secrets outside Helm, and only public halves in values.
type keeper struct {
	Identity
	env                  *spec.Env
	component, namespace string
	// mode is who issues.
	mode string
	now  time.Time
	// chosen are the user's values. installed are the release's, and nil when there is no release.
	chosen    spec.Chosen
	installed map[string]any

	own     spec.Values
	patches []patch.Patch
	secrets []object.Object
	// omitted are objects that the chart renders and the release is to leave alone.
	omitted []object.Ref
	// replacedValues names the installed values whose key has moved into a Secret.
	replacedValues []string
	// requests are cert-manager's Issuers and Certificates.
	requests []object.Object
}

func (s *Settings) keeper(ctx context.Context, env *spec.Env, placed spec.Placed) *keeper {
	k := &keeper{
		Identity: s.Identity, env: env, component: placed.Name, namespace: placed.Namespace, now: time.Now(),
		chosen: env.Chosen(placed), own: spec.Values{},
	}
	if release := env.Installed(ctx, placed.Namespace, placed.ReleaseName); release != nil {
		k.installed = map[string]any{}
		maps.Copy(k.installed, release.Values())
	}
	return k
}

// build returns the release's component, with what the certificates ask of it.
func (k *keeper) build(placed spec.Placed, needs ...string) component.Component {
	c := k.env.Component(placed, k.own, needs...)
	for _, ref := range k.omitted {
		k.patches = append(k.patches, kit.Omit(c, ref))
	}
	c.Transform.Patches, c.Release.ReplacedValues = slices.Concat(k.patches, c.Transform.Patches), k.replacedValues
	return c
}

// installedValue returns the release's own value at a dotted key, or nil.
func (k *keeper) installedValue(key string) any { return values.Get(k.installed, key) }

// phase names the phase of a rotation that is being built for, or is "".
func (k *keeper) phase(rotation spec.Command) string {
	if k.env.Phase.Command == rotation {
		return k.env.Phase.Name
	}
	return ""
}

func (k *keeper) read(ctx context.Context, name string) stored {
	return readStored(ctx, k.env.Get, object.Secret(k.namespace, name))
}

// write keeps a Secret outside Helm. One that exists keeps its type, and the keys that data leaves out.
func (k *keeper) write(s stored, data map[string][]byte) {
	fields := map[string]any{}
	if s.live == nil {
		fields["type"] = tlsType
	}
	if data != nil {
		fields["data"] = data
	}
	secret := object.New(s.ref, fields)
	secret.SetLabels(k.env.Stack.Labels)
	object.Annotate(secret, kit.KeptAnnotation, "true")
	k.secrets = append(k.secrets, secret)
}
