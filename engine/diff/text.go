package diff

import (
	"encoding/base64"
	"reflect"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"meshup/engine/object"
	"meshup/engine/text"
)

// Unified writes the change between two states of an object, masked, as the
// hunks of a unified diff. Either state may be nil.
func Unified(before, after map[string]any, masker *text.Masker) string {
	shownBefore, shownAfter := Masked(before, masker), Masked(after, masker)
	markChanged(before, after, shownBefore, shownAfter)
	write := func(fields map[string]any) string {
		if fields == nil {
			return ""
		}
		return object.YAML(fields)
	}
	unified := udiff.Unified("live", "planned", write(shownBefore), write(shownAfter))
	_, hunks, _ := strings.Cut(unified, "+++ planned\n")
	return text.Clean(hunks)
}

// Masked returns a copy of an object without its secrets: those that masker
// knows, and all the content of a Secret.
func Masked(fields map[string]any, masker *text.Masker) map[string]any {
	if fields == nil {
		return nil
	}
	shown := masker.MaskAll(fields).(map[string]any)
	if fields["kind"] == "Secret" {
		for _, section := range []string{"data", "stringData"} {
			for key := range object.Map(shown, section) {
				object.Map(shown, section)[key] = text.Masked
			}
		}
	}
	return shown
}

// markChanged keeps a change visible when both its sides are masked alike.
func markChanged(before, after, shownBefore, shownAfter any) any {
	switch shown := shownAfter.(type) {
	case map[string]any:
		b, _ := before.(map[string]any)
		a, _ := after.(map[string]any)
		sb, _ := shownBefore.(map[string]any)
		for key := range shown {
			shown[key] = markChanged(b[key], a[key], sb[key], shown[key])
		}
	case []any:
		b, _ := before.([]any)
		a, _ := after.([]any)
		sb, _ := shownBefore.([]any)
		for i := range shown {
			shown[i] = markChanged(itemAt(b, i), itemAt(a, i), itemAt(sb, i), shown[i])
		}
	case string:
		if shownBefore == shown && !reflect.DeepEqual(before, after) {
			return strings.ReplaceAll(shown, text.Masked, "(changed secret)")
		}
	}
	return shownAfter
}

// SecretsIn returns the entries of a Secret whose keys say that they are secret, for masking elsewhere.
func SecretsIn(o object.Object) []string {
	if o == nil || o.GetKind() != "Secret" {
		return nil
	}
	fields := map[string]any{"data": o.Object["data"], "stringData": o.Object["stringData"]}
	foldStringData(fields)
	var secrets []string
	for key, value := range object.Map(fields, "data") {
		encoded, _ := value.(string)
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && text.LooksSecret(key) {
			secrets = append(secrets, string(decoded))
		}
	}
	return secrets
}
