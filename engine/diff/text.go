package diff

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/engine/values"
)

// Cover is all that is known of the secrets in one object.
type Cover struct {
	Masker *text.Masker
	// Wanted is the veil of the object as it is rendered now, and Earlier are those of its stored revisions.
	Wanted  Veil
	Earlier []Veil
}

// Hide returns a copy of the wanted object without its secrets.
func (c Cover) Hide(wanted map[string]any) map[string]any {
	return masked(c.Wanted.Hide(wanted), c.Masker)
}

// hideBefore is Hide for the object as it is. That may hold secrets that no render knows, such as a token that
// was changed by hand. So a line that is to go is hidden if it looks secret, or if its field holds a secret.
func (c Cover) hideBefore(before, after map[string]any) map[string]any {
	if before == nil {
		return nil
	}

	var byLook text.Masker
	if before["kind"] != object.KindCRD { // a schema only describes passwords
		byLook.Add(values.Secrets(before, nil)...)
	}
	byValue := NewVeil(after, c.Masker.MaskAll(after).(map[string]any))
	veils := append([]Veil{c.Wanted, byValue}, c.Earlier...)
	staying := linesOf(after)

	return masked(rewriteLines(before, func(path, line string) string {
		if slices.Contains(staying[path], line) {
			return c.Wanted.show(path, line)
		}
		for _, veil := range veils {
			line = veil.show(path, line)
		}
		return byLook.Mask(line)
	}), c.Masker)
}

// Unified writes the change between two states of an object, without its secrets, as the
// hunks of a unified diff. Either state may be nil.
func Unified(before, after map[string]any, cover Cover) string {
	shownBefore := cover.hideBefore(before, after)
	shownAfter := cover.Hide(after)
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

// masked returns a copy of an object without its secrets: those that masker
// knows, and all the content of a Secret.
func masked(fields map[string]any, masker *text.Masker) map[string]any {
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
