package ledger

import (
	"context"
	"sync"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/values"
)

// LearnSecrets tells a masker the secrets of installed components. It passes over what the user may not read.
func LearnSecrets(ctx context.Context, cluster *kube.Cluster, entries []record.Entry, masker *text.Masker) {
	store := helm.NewStore(cluster)
	var all sync.WaitGroup
	for _, entry := range entries {
		all.Go(func() {
			for _, ref := range entry.Kept {
				if ref.Kind == "Secret" {
					kept, _ := cluster.Get(ctx, ref)
					masker.Add(diff.SecretsIn(kept)...)
				}
			}
			if entry.Release == "" {
				return
			}
			for _, load := range []func(context.Context, string, string) (*helm.Release, error){store.Latest, store.LastGood} {
				if release, _ := load(ctx, entry.Namespace, entry.Release); release != nil {
					masker.Add(values.Secrets(release.Values(), release.SecretPaths())...)
				}
			}
		})
	}
	all.Wait()
}
