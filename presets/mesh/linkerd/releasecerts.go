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

// releaseCerts works out the certificates of one release. Keys go in Secrets outside Helm, and only public halves in values.
type releaseCerts struct {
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

func (s *Settings) readCerts(ctx context.Context, env *spec.Env, placed spec.Placed) *releaseCerts {
	rc := &releaseCerts{
		Identity: s.Identity, env: env, component: placed.Name, namespace: placed.Namespace, now: time.Now(),
		chosen: env.Chosen(placed), own: spec.Values{},
	}
	if release := env.Installed(ctx, placed.Namespace, placed.ReleaseName); release != nil {
		rc.installed = map[string]any{}
		maps.Copy(rc.installed, release.Values())
	}
	return rc
}

// build returns the release's component, with what the certificates ask of it.
func (rc *releaseCerts) build(placed spec.Placed, needs ...string) component.Component {
	c := rc.env.Component(placed, rc.own, needs...)
	for _, ref := range rc.omitted {
		rc.patches = append(rc.patches, kit.Omit(c, ref))
	}
	c.Transform.Patches = slices.Concat(rc.patches, c.Transform.Patches)
	c.Release.ReplacedValues = rc.replacedValues
	return c
}

// installedValue returns the release's own value at a dotted key, or nil.
func (rc *releaseCerts) installedValue(key string) any { return values.Get(rc.installed, key) }

// phase names the phase of a rotation that is being built for, or is "".
func (rc *releaseCerts) phase(rotation spec.Command) string {
	if rc.env.Phase.Command == rotation {
		return rc.env.Phase.Name
	}
	return ""
}

func (rc *releaseCerts) read(ctx context.Context, name string) stored {
	return readStored(ctx, rc.env.Get, object.Secret(rc.namespace, name))
}

// write keeps a Secret outside Helm. One that exists keeps its type, and the keys that data leaves out.
func (rc *releaseCerts) write(s stored, data map[string][]byte) {
	fields := map[string]any{}
	if s.live == nil {
		fields["type"] = tlsType
	}
	if data != nil {
		fields["data"] = data
	}
	secret := object.New(s.ref, fields)
	secret.SetLabels(rc.env.Stack.Labels)
	object.Annotate(secret, kit.KeptAnnotation, "true")
	rc.secrets = append(rc.secrets, secret)
}
