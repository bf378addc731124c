package ops

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/yamldoc"
	"meshup/presets/config"
	"meshup/presets/ops/change"
	"meshup/presets/outdated"
)

// Outdated asks each component's repository for its versions, and says which components could be newer.
func (s *Session) Outdated(ctx context.Context) ([]outdated.Component, error) {
	file, world, err := s.connectByFile(ctx)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	// The cluster's copy names the repositories. Without the right to read it, the user's file or the catalogue does.
	if stored, _ := record.ReadConfig(ctx, world.Cluster); stored != nil {
		file, _ = config.FromRecord(stored)
	}

	components := outdated.Installed(world.Inventory)
	var all sync.WaitGroup
	for i, c := range components {
		all.Go(func() {
			entry, _ := world.Inventory.Entry(c.Entry)
			var published []string
			if repo := cmp.Or(repoOf(file, entry), c.Repo); repo != "" {
				var err error
				if published, err = s.driver.Source.Versions(ctx, repo, c.Chart); err != nil {
					c.Unanswered = text.Line(problem.From(err)[0].Headline())
				}
			}
			components[i] = c.Judge(published, world.Facts.Version, world.Inventory)
		})
	}
	all.Wait()
	return components, context.Cause(ctx)
}

// repoOf is the repository that a config names for a component, or "".
func repoOf(cfg *config.Config, entry record.Entry) string {
	if cfg == nil || cfg.Doc == nil {
		return ""
	}
	block := yamldoc.P(entry.Owner)
	for _, index := range cfg.Doc.Keys(block) {
		if name, _ := cfg.Doc.Text(block.Child(index, "name")); name == entry.Name {
			block = block.Child(index)
		}
	}
	if chart, _ := cfg.Doc.Text(block.Child("chart")); strings.HasPrefix(chart, "oci://") {
		return chart[:strings.LastIndex(chart, "/")]
	}
	repo, _ := cfg.Doc.Text(block.Child("repo"))
	return repo
}
