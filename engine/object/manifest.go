package object

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// Parse reads a stream of YAML documents as Kubernetes does. Lists are flattened.
func Parse(manifest []byte) ([]Object, error) {
	var objects []Object
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var fields map[string]any
		if err == nil {
			document, err = yaml.YAMLToJSON(document)
		}
		if err == nil {
			err = utiljson.Unmarshal(document, &fields)
		}
		if err != nil {
			return nil, err
		}
		items := []map[string]any{fields}
		if _, isList := fields["items"]; isList && Text(fields, "metadata", "name") == "" {
			items = Maps(fields, "items")
		}
		for _, item := range items {
			if len(item) == 0 {
				continue
			}
			o := &unstructured.Unstructured{Object: item}
			if o.GetKind() == "" || o.GetAPIVersion() == "" || o.GetName()+o.GetGenerateName() == "" {
				return nil, fmt.Errorf("document %d lacks an apiVersion, a kind or a name that is a string", len(objects)+1)
			}
			objects = append(objects, o)
		}
	}
}

// YAML writes decoded JSON the way kubectl does. Parse reads it back the same.
func YAML(value any) string {
	var out bytes.Buffer
	encoder := yamlv3.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(quoteFragile(value)); err != nil {
		panic(fmt.Sprintf("object.YAML: %v", err)) // decoded JSON always encodes
	}
	return out.String()
}

// Manifest writes objects as a stream of YAML documents.
func Manifest(objects []Object) string {
	var out bytes.Buffer
	for _, o := range objects {
		out.WriteString("---\n" + YAML(o.Object))
	}
	return out.String()
}

// quoted is text that is written in double quotes, which carry anything.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yamlv3.Node{Kind: yamlv3.ScalarNode, Style: yamlv3.DoubleQuotedStyle, Value: string(q)}, nil
}

var startsIndented = regexp.MustCompile(`^\n*([ \t]|$)`)

// fragile reports whether the encoder's own choice of style could read back as something else, or not at all.
func fragile(text string) bool {
	badBlock := strings.Contains(text, "\n") && (startsIndented.MatchString(text) || strings.HasSuffix(text, "\n\n"))
	return badBlock || text == "<<" || strings.ContainsAny(text, "\u0085\u2028\u2029")
}

func quoteFragile(value any) any {
	switch v := value.(type) {
	case map[string]any:
		fields := make(map[any]any, len(v))
		for key, item := range v {
			fields[quoteFragile(key)] = quoteFragile(item)
		}
		return fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = quoteFragile(item)
		}
		return items
	case string:
		if fragile(v) {
			return quoted(v)
		}
	}
	return value
}
