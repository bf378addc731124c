package spec

import (
	"context"
	"encoding/base64"

	"meshup/engine/object"
)

// Secret is a Secret that a preset fills once, and reads back on later runs.
type Secret struct {
	// Data starts as what the cluster holds.
	Data map[string][]byte

	ref    object.Ref
	kind   string
	labels map[string]string
}

// Secret reads a Secret, which need not exist. One that does keeps its type, which cannot change.
func (e *Env) Secret(ctx context.Context, namespace, name, secretType string) Secret {
	s := Secret{Data: map[string][]byte{}, ref: object.Secret(namespace, name), kind: secretType, labels: e.Stack.Labels}
	if live := e.Get(ctx, s.ref); live != nil {
		s.kind = object.Text(live.Object, "type")
		for key := range object.Map(live.Object, "data") {
			s.Data[key], _ = base64.StdEncoding.DecodeString(object.Text(live.Object, "data", key)) // the API server encoded it
		}
	}
	return s
}

// With returns the Secret for Component.Objects. Keys that data leaves out stay as they are.
func (s Secret) With(data map[string][]byte) object.Object {
	o := object.New(s.ref, map[string]any{"type": s.kind, "data": data})
	o.SetLabels(s.labels)
	return o
}
