package config

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"meshup/engine/yamldoc"
)

// SchemaFile is kept beside each config file that names it in its header.
const SchemaFile = "meshup.schema.json"

// header points editors that use yaml-language-server to the schema.
const header = "# yaml-language-server: $schema=./" + SchemaFile + "\n"

// Schema is the JSON Schema of the config file.
func Schema() []byte {
	schema := (&jsonschema.Reflector{FieldNameTag: "yaml", DoNotReference: true, Anonymous: true, RequiredFromJSONSchemaTags: true}).ReflectFromType(Type())
	describe(schema, Type(), "")
	// It uses nothing newer, and draft 7 is the last that every editor reads.
	schema.Version = "http://json-schema.org/draft-07/schema#"
	schema.Title = "meshup.yaml"
	schema.Required = []string{"apiVersion"}
	data, _ := json.MarshalIndent(schema, "", "  ") // it holds only text
	return append(data, '\n')
}

// describe adds what the doc and enum tags say, and the forms that the decoder takes beyond a field's own type.
func describe(schema *jsonschema.Schema, t reflect.Type, enum string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	types := []string{schema.Type, "null"} // a key with nothing under it keeps its default
	switch {
	case t == reflect.TypeFor[time.Duration]():
		types, schema.Pattern = []string{"string", "null"}, `^([0-9.]+(ns|us|ms|s|m|h))+$`
	case t.Kind() == reflect.Interface: // `extends`
		types = []string{"string", "array", "null"}
	case t.Kind() == reflect.String && enum != "":
		for choice := range strings.SplitSeq(enum, ",") {
			schema.Enum = append(schema.Enum, choice)
		}
	case t.Kind() == reflect.String:
		types = append(types, "number", "boolean") // taken as the text that was written
	case t.Kind() == reflect.Slice:
		describe(schema.Items, t.Elem(), enum)
	case t.Kind() == reflect.Map && t.Elem().Kind() != reflect.Interface:
		describe(schema.AdditionalProperties, t.Elem(), enum)
	case t.Kind() == reflect.Struct:
		for _, field := range Keys(t) {
			property, _ := schema.Properties.Get(field.Name)
			property.Description = field.Tag.Get("doc")
			describe(property, field.Type, field.Tag.Get("enum"))
		}
	}
	schema.Type, schema.Extras = "", map[string]any{"type": types}
}

// Keys lists the fields of a settings struct under the names that they have in the file, inlined ones included.
func Keys(t reflect.Type) (keys []reflect.StructField) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if options == "inline" {
			keys = append(keys, Keys(field.Type)...)
		} else if name != "" && name != "-" {
			field.Name = name
			keys = append(keys, field)
		}
	}
	return keys
}

// saveSchema is best effort: without it, an editor only lacks completion.
func (c *Config) saveSchema() {
	if strings.Contains(string(c.Doc.Bytes()), strings.TrimSpace(header)) {
		_ = yamldoc.WriteText(filepath.Join(filepath.Dir(c.Path), SchemaFile), Schema())
	}
}
