package yamldoc

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	helmyaml "sigs.k8s.io/yaml"

	"meshup/engine/problem"
)

type common struct {
	Version string         `yaml:"version,omitempty"`
	Values  map[string]any `yaml:"values,omitempty"`
}

type settings struct {
	common  `yaml:",inline"`
	Role    string            `yaml:"role,omitempty" enum:"stable,canary"`
	Port    int               `yaml:"port,omitempty"`
	Timeout time.Duration     `yaml:"timeout,omitempty"`
	Labels  map[string]string `yaml:"labels,omitempty"`
	Gateway *common           `yaml:"gateway,omitempty"`
	Inject  []string          `yaml:"inject,omitempty"`
}

func mustParse(t require.TestingT, text string) *Doc {
	d, err := Parse("f.yaml", []byte(text))
	require.NoError(t, err)
	return d
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "version: 1.30\ntimeout: 10m\nlabels:\n  130: true\ngateway:\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{
		clean, wide, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "# note\n---\n" + clean + "---\n",
		"{\n\t\"version\": 1.30, \"timeout\": \"10m\",\n\t\"labels\": {\"130\": true}, \"gateway\": null}",
		"gateway: &none {}\ntimeout: 10m\n<<: [*none, {version: 1.30, timeout: 1s, labels: {130: true}}]\n",
	} {
		got := settings{Port: 80}
		require.Empty(t, mustParse(t, text).Decode(nil, &got), text)
		assert.Equal(t, settings{
			common: common{Version: "1.30"}, Port: 80, Timeout: 10 * time.Minute,
			Labels: map[string]string{"130": "true"}, Gateway: &common{},
		}, got, text)
	}
}

func TestRefusedFiles(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		"a:\n  b: 1\n\tc: hunter2\n":        "f.yaml:3: this line is indented with a tab",
		"a: 1\nb: hunter2\xff\n":            "f.yaml:2: this line is not valid UTF-8",
		"a:\n  b: hunter2\n  b: 2\n":        "f.yaml:3: a.b: duplicate key, first set on line 2",
		"a: 1\n---\nb: hunter2\n":           "f.yaml:3: a second YAML document",
		"a: 1\nb: *hunter2\n":               "f.yaml:2: an alias names an anchor",
		"x: 1\na:\n  b: 1\n  c: 2\n d: 3\n": "f.yaml:5: not valid YAML",
		"a: 1\nb: 'hunter2\nc: 1\n":         "f.yaml:2: not valid YAML",
		"a: {{ hunter2 }}\n":                "f.yaml:1: a: a key must be text",
		"```yaml\na: 1\n```\n":              "f.yaml:1: this line is a Markdown fence",
		"a:\u00a01\nb: 2\n":                 "f.yaml:2: a colon here or above is followed by a no-break space",
		"a: &a [*a]\n":                      "nested deeper",
		"a: {<<: hunter2}\n":                "<< merges only",
		strings.Repeat("[", 20000):          "nested deeper",
		bomb:                                "aliases expand past",
		strings.Repeat("#", MaxFileSize+1):  "larger than the limit",
	} {
		_, err := Parse("f.yaml", []byte(text))
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestDecodeReportsEverything(t *testing.T) {
	problems := mustParse(t, "vrsion: 1\nrole: canry\nport: 1.5\ntimeout: 10\ninject: shop\nvalues: hunter2\n").Decode(nil, &settings{})
	var got []string
	for _, p := range problems {
		got = append(got, p.Headline())
	}
	require.Equal(t, []string{
		"f.yaml:1: vrsion: unknown key",
		"f.yaml:2: role: must be one of stable, canary",
		"f.yaml:3: port: expected a whole number, found a decimal number",
		"f.yaml:4: timeout: expected a duration, found a number",
		"f.yaml:5: inject: expected a list, found text",
		"f.yaml:6: values: expected a mapping, found text",
	}, got)
	assert.Equal(t, `did you mean "version"?`, problems[0].Next)
}

func TestDecodeIntoBuiltStruct(t *testing.T) {
	into := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Common", Type: reflect.TypeFor[common](), Tag: `yaml:",inline"`}}))
	require.Empty(t, mustParse(t, "a: {version: 2, values: {b: on}}").Decode(P("a"), into.Interface()))
	assert.Equal(t, common{"2", map[string]any{"b": true}}, into.Elem().Field(0).Interface())
}

func TestValuesMeanWhatTheyMeanToHelm(t *testing.T) {
	const text = "a: &a {on: yes, q: 'no', none: , octal: 0755}\nb:\n  q: 1\n  <<: *a\nratio: 0.50\npercentage: 1.0\n" +
		"day: 2024-01-02\nat: 2024-01-02T03:04:05Z\nbig: 12345678901234567890\ntag: '1.30'\n" +
		"folded: >\n  a\n   b\n\n  c\nurl: http://x/?a,b\nbin: !!binary aGk=\n"
	var want map[string]any
	require.NoError(t, helmyaml.Unmarshal([]byte(text), &want))
	got, err := mustParse(t, text).Values(nil)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	for _, line := range []string{"a: 1.30", "a: [1.10]", "imageTag: 1.0", "version: 0.50", "tag: 1234e5", "revision: 007", "1.30: a", "a: .inf"} {
		_, err := mustParse(t, "x: 1\n"+line).Values(nil)
		assert.ErrorContains(t, err, "f.yaml:2", line)
		assert.ErrorContains(t, err, "in quotes", line)
	}
}

func TestLookups(t *testing.T) {
	d := mustParse(t, "z:\n  list:\n    - name: 1.30\na:\n")
	assert.Equal(t, []string{"z", "a"}, d.Keys(nil))
	assert.True(t, d.Has(P("a")))
	assert.False(t, d.Has(P("z.list.1")))
	text, _ := d.Text(P("z.list.0.name"))
	assert.Equal(t, "1.30", text)
	assert.Equal(t, problem.Position{File: "f.yaml", Line: 3}, d.At(P("z.list.0.role")))
	assert.Equal(t, "z.list[0].role", P("z.list.0.role").String())
}

func TestSave(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	require.NoError(t, os.Symlink("target", link))
	_, err := Read(link)
	require.ErrorIs(t, err, fs.ErrNotExist)
	for _, mode := range []fs.FileMode{0o600, 0o640} {
		require.NoError(t, mustParse(t, "a: 1\n").Save(link))
		info, err := os.Lstat(target)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode())
		require.NoError(t, os.Chmod(target, 0o640))
	}
	d, err := Read(target)
	require.NoError(t, err)
	assert.Equal(t, "a: 1\n", string(d.Bytes()))
}

func TestAFileThatCannotBeUsedIsNamed(t *testing.T) {
	dir := t.TempDir()
	_, err := Read(dir)
	assert.EqualError(t, err, dir+": cannot be read: is a directory\n  next: name a file that you may read")
	absent := filepath.Join(dir, "absent", "meshup.yaml")
	assert.ErrorContains(t, WriteText(absent, nil), absent+": cannot be saved: no such file or directory\n  next: ")
}
