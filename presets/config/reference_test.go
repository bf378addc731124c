package config

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"meshup/engine/record"
	"meshup/presets"
	"meshup/presets/spec"
)

var update = flag.Bool("update", false, "write docs/reference.md")

const referenceFile = "../../docs/reference.md"

// reference writes a table of keys for each block.
type reference struct {
	strings.Builder
	t *testing.T
	// chartsDone is true once the keys that all chart blocks share have had their table.
	chartsDone bool
}

func (r *reference) table(title, about string, settings reflect.Value) {
	fmt.Fprintf(&r.Builder, "\n## %s\n\n%s\n\n| Key | Type | Meaning |\n| --- | --- | --- |\n", title, about)
	r.rows("", settings)
}

func (r *reference) rows(prefix string, v reflect.Value) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer && !v.IsNil():
		r.rows(prefix, v.Elem())
	case t.Kind() == reflect.Pointer:
		r.rows(prefix, reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Slice:
		r.rows(strings.TrimSuffix(prefix, ".")+"[].", reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Map:
		r.rows(prefix+"KEY.", reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Struct:
		defaults := map[string]reflect.Value{}
		for field, value := range v.Fields() {
			defaults[strings.Split(field.Tag.Get("yaml"), ",")[0]] = value
		}
		for _, key := range Keys(t) {
			doc := key.Tag.Get("doc")
			assert.NotEmpty(r.t, doc, "%s%s has no doc tag", prefix, key.Name)
			if r.chartsDone && isChart(t) && inChart(key) {
				continue
			}
			value, set := defaults[key.Name]
			if !set {
				value = reflect.Zero(key.Type)
			} else if kind := value.Kind(); !value.IsZero() && kind != reflect.Struct && kind != reflect.Pointer {
				doc += fmt.Sprintf(" Default: `%v`.", value.Interface())
			}
			fmt.Fprintf(&r.Builder, "| `%s%s` | %s | %s |\n", prefix, key.Name, typeName(key.Type, key.Tag.Get("enum")), doc)
			r.rows(prefix+key.Name+".", value)
		}
	}
}

func inChart(key reflect.StructField) bool {
	return slices.ContainsFunc(Keys(reflect.TypeFor[spec.Chart]()), func(shared reflect.StructField) bool { return shared.Tag == key.Tag })
}

func isChart(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(Keys(t), func(key reflect.StructField) bool { return key.Name == "valuesFiles" })
}

func typeName(t reflect.Type, enum string) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem(), enum)
	case t.Kind() == reflect.Slice:
		return "list of " + typeName(t.Elem(), enum)
	case enum != "":
		return "`" + strings.ReplaceAll(enum, ",", "`, `") + "`"
	case isChart(t):
		return "[chart block](#chart-blocks)"
	case t == reflect.TypeFor[time.Duration]():
		return "duration"
	case t.Kind() == reflect.Interface:
		return "text, or list of text"
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int64, t.Kind() == reflect.Float64:
		return "number"
	}
	return map[reflect.Kind]string{reflect.String: "text", reflect.Bool: "true or false", reflect.Map: "map", reflect.Struct: "block"}[t.Kind()]
}

func TestTheReferenceIsCurrent(t *testing.T) {
	r := &reference{t: t}
	r.WriteString("# Config reference\n\nEvery key of `meshup.yaml`; [the config page](config.md) says how they fit together. " +
		"This page is generated from the config's types by `make docs`.\n")
	r.table("Top level", "These apply to every component.", reflect.ValueOf(spec.Stack{}))
	r.table("Chart blocks", "Every block that stands for a chart takes these.", reflect.ValueOf(spec.Chart{}))
	r.chartsDone = true
	for _, definition := range presets.All {
		about, settings := definition.Title+". "+definition.Summary, reflect.ValueOf(definition.New())
		if kind := typeName(settings.Type(), ""); kind != "block" {
			about += " It is a " + kind + "."
		}
		r.table("`"+definition.Key+"`", about, settings)
	}
	// A block with no keys of its own needs no table.
	page := strings.ReplaceAll(r.String(), "\n| Key | Type | Meaning |\n| --- | --- | --- |\n\n", "\n")
	if *update {
		require.NoError(t, os.WriteFile(referenceFile, []byte(page), 0o644))
	}
	current, err := os.ReadFile(referenceFile)
	require.NoError(t, err)
	assert.Equal(t, page, string(current), "run `make docs`")
}

func TestTheSchemaAgreesWithTheDecoder(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource(SchemaFile, document))
	schema, err := compiler.Compile(SchemaFile)
	require.NoError(t, err)

	cases := map[string]bool{
		"istio:\n  cni:\n  revisions: [{name: 130, version: 1.30.3, timeout: 5m, values: {a: [1]}}]\naddons:\n  kiali:": true,
		"releases: [{name: a, chart: b, secretValues: {a.b: {env: X}}, patches: [{target: {kind: Job}, path: p}]}]":     true,
		"istio: {revisons: []}": false, "istio: {mode: ambiant}": false, "addons: {agones: {minPort: low}}": false,
		"releases: [{name: a, timeout: 5}]": false, "releases: [{name: a, secretValues: {a: {var: X}}}]": false,
	}
	for _, starter := range Starters() {
		cfg, err := FromStarter(starter.Name, "meshup.yaml")
		require.NoError(t, err)
		cases[strings.Replace(string(cfg.Doc.Bytes()), "apiVersion: "+APIVersion, "", 1)] = true
	}
	for text, valid := range cases {
		text = "apiVersion: " + APIVersion + "\n" + text
		var instance any
		require.NoError(t, yaml.Unmarshal([]byte(text), &instance))
		assert.Equal(t, valid, schema.Validate(instance) == nil, "the schema, on:\n%s\n%v", text, schema.Validate(instance))
		cfg, err := FromRecord(&record.Config{Text: text})
		require.NoError(t, err)
		_, problems := cfg.Decode()
		assert.Equal(t, valid, problems.Err() == nil, "the decoder, on:\n%s", text)
	}
}
