package patch

import (
	"strings"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"

	"meshup/engine/object"
	"meshup/engine/text"
	"meshup/engine/values"
	"meshup/engine/yamldoc"
)

// Secrets returns the values in the patch that look secret, and all that it writes into a Secret's data.
func (p Patch) Secrets() (secrets []string) {
	for _, fields := range p.Writes() {
		secrets = append(secrets, values.Secrets(fields, nil)...)
		if fields["kind"] != "Secret" && (p.Target == nil || p.Target.Kind != "Secret") {
			continue
		}

		for _, section := range []string{"data", "stringData"} {
			for _, value := range object.Map(fields, section) {
				if content, isText := value.(string); isText {
					secrets = append(secrets, content)
				}
			}
		}
	}
	return secrets
}

// NamelessValues returns what the patch writes into a field called value, as of an environment
// variable that it picks by position. Only the patched object can tell whether those are secret.
func (p Patch) NamelessValues() (nameless []string) {
	for _, fields := range p.Writes() {
		for _, leaf := range values.Leaves(fields) {
			if value, isText := leaf.Value.(string); isText && leaf.Path[len(leaf.Path)-1] == "value" {
				nameless = append(nameless, value)
			}
		}
	}
	return nameless
}

// Writes returns the fields that each document or JSON operation of the patch sets.
func (p Patch) Writes() (writes []map[string]any) {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, document := range p.documents() {
		for _, operation := range object.Maps(document, documentKey) {
			path := strings.Split(strings.TrimPrefix(object.Text(operation, "path"), "/"), "/")
			for i, key := range path {
				path[i] = unescape.Replace(key)
			}
			fields := map[string]any{}
			values.Leaf{Path: path, Value: operation["value"]}.Put(fields)
			writes = append(writes, fields)
		}
		if fields := object.Map(document, documentKey); fields != nil {
			writes = append(writes, fields)
		}
	}
	return writes
}

// Masked returns the patch's text without the secrets that masker knows. A patch that has
// one is written anew, since YAML may have folded or escaped the secret beyond recognition.
func (p Patch) Masked(masker *text.Masker) string {
	var plain, masked []string
	for _, document := range p.documents() {
		plain = append(plain, object.YAML(document[documentKey]))
		masked = append(masked, object.YAML(masker.MaskAll(document[documentKey])))
	}

	shown := strings.Join(masked, "---\n")
	switch {
	case len(plain) == 0:
		return "# This patch cannot be read, so it is not shown."
	case shown != strings.Join(plain, "---\n"):
		return text.Clean(shown)
	}
	return masker.Safe(p.Text)
}

const documentKey = "document"

// documents decodes the patch, each document under documentKey. It leaves out what cannot be read, which Apply reports.
func (p Patch) documents() (documents []map[string]any) {
	if yamldoc.CheckStream(p.Text) != nil {
		return nil
	}

	decoder := yaml.NewDecoder(strings.NewReader(p.Text))
	for {
		var content any
		if decoder.Decode(&content) != nil {
			return documents
		}
		var document map[string]any
		if helmyaml.Unmarshal([]byte(object.YAML(map[string]any{documentKey: content})), &document) == nil {
			documents = append(documents, object.Plain(document))
		}
	}
}
