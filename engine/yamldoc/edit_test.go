package yamldoc

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

type deletion struct{}

func edit(d *Doc, p Path, value any) (*Doc, error) {
	if _, ok := value.(deletion); ok {
		return d.Delete(p)
	}
	return d.Set(p, value)
}

func TestEditsTouchOnlyTheirPlace(t *testing.T) {
	commented := mustParse(t, "---\n# why\nx: 1 # one\n\nz: 2\n")
	for _, c := range []struct {
		before, path string
		value        any
		after        string
	}{
		{"", "a.b.0", "on", "a:\n  b:\n    - \"on\"\n"},
		{"# top\n", "a", 1, "# top\na: 1\n"},
		{"é:   old   # why\n\nb: 1\n", "é", "1.30", "é:   \"1.30\"   # why\n\nb: 1\n"},
		{"a: # why\nb: 1\n", "a.c", "https://x", "a: # why\n  c: https://x\nb: 1\n"},
		{"a: {} # why\n", "a.c", true, "a: # why\n  c: true\n"},
		{"a:\n    b: |\n      # x\n\n# next\nc: 1\n", "a.d", 1, "a:\n    b: |\n      # x\n    d: 1\n\n# next\nc: 1\n"},
		{"a: [shop] # why\n", "a.1", "x,y", "a: [shop, 'x,y'] # why\n"},
		{"- {name: 1-30, role: stable}\n", "0.role", "canary", "- {name: 1-30, role: canary}\n"},
		{"a:\n- {role: stable}\n", "a.1", settings{Role: "canary"}, "a:\n- {role: stable}\n- {role: canary}\n"},
		{"a:\n  - x # one\n  - z # two\n", "a", []string{"z"}, "a:\n  - z # two\n"},
		{"a:\n  - x # one\n  - z # two\n", "a", []string{"z", "w"}, "a:\n  - z # two\n  - w\n"},
		{"a:\n  - x # one\n", "a", []string{"w"}, "a:\n  - w\n"},
		{"a:\n  - x # one\n  # why\n  - z # two\n", "a", []string{"z", "w", "x"}, "a:\n  # why\n  - z # two\n  - w\n  - x # one\n"},
		{"a: [x, 'z'] # why\n", "a", []string{"w", "z", "x"}, "a: [w, 'z', x] # why\n"},
		{"a: [\n  x, # one\n  z, # two\n]\n", "a", []string{"z", "x"}, "a:\n  - z # two\n  - x # one\n"},
		{"- k: x # one\n- k: z # two\n  v: a\n", "", []map[string]string{{"k": "z", "v": "b"}}, "- k: z # two\n  v: b\n"},
		{"- k: x # one\n- k: z # two\n", "", []map[string]string{{"k": "w"}, {"k": "x"}, {"k": "z"}}, "- k: w\n- k: x # one\n- k: z # two\n"},
		{"a: &a [x, z]\nb: *a\n", "b", []string{"z", "x"}, "a: &a [x, z]\nb: [z, x]\n"},
		{"a: 1\n", "a", "x\nz\n", "a: |\n  x\n  z\n"},
		{"{\n  \"a\": 1\n}\n", "b.c", "d", "{\n  \"a\": 1,\n  \"b\": {\"c\": \"d\"}\n}\n"},
		{"a: &a {x: 1}\nb: *a\n", "b.x", 2, "a: &a {x: 1}\nb: {x: 2}\n"},
		{"a: &a {x: {z: 1}}\nb:\n  <<: *a\n", "b.x.z", 2, "a: &a {x: {z: 1}}\nb:\n  <<: *a\n  x: {z: 2}\n"},
		{"a:\n  - {n: 1} # why\n", "a.0.values", commented, "a:\n  - n: 1 # why\n    values:\n      # why\n      x: 1 # one\n\n      z: 2\n"},
		{"a: # why\n  b: 1\nc: 1\n", "a.b", deletion{}, "a: {} # why\nc: 1\n"},
		{"- a: 1\n  b: 2\n", "0.a", deletion{}, "- b: 2\n"},
		{"a:\n  - x: 1\n    z: 2\n  # kept\n  - w\n", "a.0", deletion{}, "a:\n  # kept\n  - w\n"},
		{"a: {b: 1, c: 2}\n", "a.c", deletion{}, "a: {b: 1}\n"},
		{"{\n  \"a\": 1,\n  \"b\": 2\n}\n", "b", deletion{}, "{\n  \"a\": 1\n}\n"},
		{"a:\n  ? long\n  : 1\n", "a.b", 2, "a:\n  ? long\n  : 1\n  b: 2\n"},
		{"a: x\u00a0\n", "a", 1, "a: 1\n"},
		{"a: 1\n", "b.c", deletion{}, "a: 1\n"},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			if c.before == "" && newline != "\n" {
				continue
			}
			got, err := edit(mustParse(t, strings.ReplaceAll(c.before, "\n", newline)), P(c.path), c.value)
			if assert.NoError(t, err, c.before) {
				assert.Equal(t, strings.ReplaceAll(c.after, "\n", newline), string(got.Bytes()))
			}
		}
	}
}

func TestAListBecomesAnyOtherAndItsCommentsStayWithTheirItems(t *testing.T) {
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	d := mustParse(t, "list:\n  - a # of a\n  - b # of b\n  - c # of c\nnext: 1\n")
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 6).Draw(t, "list")
		next, err := d.Set(P("list"), want)
		require.NoError(t, err)

		var got []string
		require.Empty(t, next.Decode(P("list"), &got))
		require.Equal(t, want, got)
		for _, item := range []string{"a", "b", "c"} {
			require.Equal(t, slices.Contains(want, item), strings.Contains(next.text, "- "+item+" # of "+item), next.text)
		}
	})
}

func TestRefusedEdits(t *testing.T) {
	d := mustParse(t, "a: &shared {x: 1}\nb: {<<: *shared}\nc: [1]\n")
	for path, want := range map[string]string{"a.x": "&shared", "c.2": "a list of 1", "c.0.x": "a single value"} {
		_, err := d.Set(P(path), 2)
		assert.ErrorContains(t, err, want)
	}
	_, err := d.Delete(P("b.x"))
	assert.ErrorContains(t, err, "<< merge")
}

func TestSubGoesBackAsItCame(t *testing.T) {
	const text = "a: &a 1\nvalues: # why\n    # head\n    x: 1 # one\n\n    z: |\n      text\n    # foot\nb: {c: *a}\n"
	d := mustParse(t, text)
	sub := d.Sub(P("values"))
	assert.Equal(t, "# head\nx: 1 # one\n\nz: |\n  text\n# foot\n", string(sub.Bytes()))
	back, err := d.Set(P("values"), mustParse(t, strings.Replace(string(sub.Bytes()), "x: 1", "x: 2", 1)))
	require.NoError(t, err)
	assert.Equal(t, strings.Replace(text, "x: 1", "x: 2", 1), string(back.Bytes()))
	back, err = d.Set(P("b"), d.Sub(P("b")))
	require.NoError(t, err)
	assert.Equal(t, text, string(back.Bytes()))
	assert.Equal(t, "c: 1\n", string(d.Sub(P("b")).Bytes()))
}

func leaves(d *Doc, p Path) []Path {
	paths := []Path{p}
	for _, key := range d.Keys(p) {
		paths = append(paths, leaves(d, p.Child(key))...)
	}
	return paths
}

func TestSetGivesTheValueAndLeavesTheRest(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	const start = "# top\nistio:\n  revisions:\n  - {name: 1-30, role: stable} # a\n  - name: 'x'\n    note: >\n      folded\n      text\n\n" +
		"  cni: {}\n  gateway:\n    # later\ninject: [\n  shop, # b\n  \"é\"\n]\nflow: {a: , b: [[], {c: d}]}\nlast: two\n  lines"
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a \n\t#:-,'\"[{"))),
		rapid.SampledFrom([]string{"1.30", "no", "null", "~", "<<", "---", "*a", "0o7", "2024-01-02", "a\nb\n"}))
	value := rapid.OneOf(text.AsAny(), rapid.Bool().AsAny(), rapid.Just[any](deletion{}),
		rapid.Map(text, func(s string) any { return []any{s, nil, map[string]any{"k": s}} }),
		rapid.Map(text, func(s string) any { return map[string]any{"k" + s: 2.0, "on": s} }))
	rapid.Check(t, func(t *rapid.T) {
		d := mustParse(t, strings.ReplaceAll(start, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline")))
		for range 4 {
			p := rapid.SampledFrom(leaves(d, nil)).Draw(t, "path")
			if n := d.node(p); isNull(n) || n.ShortTag() == "!!map" {
				p = p.Child("new")
			}
			want := value.Draw(t, "value")
			next, err := edit(d, p, want)
			require.NoError(t, err, d.text)
			_, deleted := want.(deletion)
			if !deleted {
				var got any
				require.Empty(t, next.Decode(p, &got))
				require.Equal(t, want, got, next.text)
			}
			for _, other := range leaves(d, nil) {
				inside := p
				if _, item := index(p[len(p)-1]); item && deleted {
					inside = p[:len(p)-1]
				}
				if before, ok := d.Text(other); ok && !strings.HasPrefix(other.String(), inside.String()) && len(other) > 0 {
					after, _ := next.Text(other)
					require.Equal(t, before, after, other.String())
				}
			}
			d = next
		}
	})
}
