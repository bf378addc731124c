package istio

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

func TestWhichEditsOfTheFileAreAnUpgrade(t *testing.T) {
	const (
		stable     = "{version: 1.29.6}"
		withCanary = "{version: 1.29.6, role: stable}, {version: 1.30.3, role: canary}"
	)
	installed := &record.Inventory{Components: []record.Entry{
		{Name: "istiod-1-29-6", Version: "1.29.6"}, {Name: "istiod-blue", Version: "1.29.6"}, {Name: "istio-tag-prod-stable", Version: "1.29.6"},
	}}
	toNewRevision := []spec.Move{{From: "1.29.6", To: "1.30.3", FromRevision: "1-29-6", ToRevision: "1-30-3"}}
	config := func(revisions string) *yamldoc.Doc {
		doc, err := yamldoc.Parse("meshup.yaml", []byte("istio: {revisions: ["+revisions+"]}"))
		require.NoError(t, err)
		return doc
	}

	for name, c := range map[string]struct {
		applied, wanted string
		want            []spec.Move
	}{
		"no edit":                         {stable, stable, nil},
		"a canary is added":               {stable, withCanary, toNewRevision},
		"to a config that named none":     {"", withCanary, toNewRevision},
		"the stable revision is replaced": {stable, "{version: 1.30.3}", toNewRevision},
		"the canary is there already":     {withCanary, withCanary, nil},
		"the canary becomes stable":       {withCanary, "{version: 1.29.6, role: old-stable}, {version: 1.30.3, role: stable}", nil},
		"an older version":                {stable, "{version: 1.28.0}", nil},
		"the version is left unsaid":      {stable, "", nil},
		"nothing was installed":           {"{version: 1.28.0}", stable, nil},
		"a revision changes in place": {
			"{name: blue, version: 1.29.6}", "{name: blue, version: 1.30.3}",
			[]spec.Move{{From: "1.29.6", To: "1.30.3", FromRevision: "blue", ToRevision: "blue"}},
		},
	} {
		assert.Equal(t, c.want, mesh{}.MovesBetween(config(c.applied), config(c.wanted), installed), name)
	}
}
