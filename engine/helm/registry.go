package helm

import (
	"context"
	"os"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"meshup/engine/problem"
)

// IsChartLayer reports whether an OCI layer of this media type is a chart's archive.
func IsChartLayer(mediaType string) bool {
	return mediaType == registry.ChartLayerMediaType || mediaType == registry.LegacyChartLayerMediaType
}

// RegistryCredential returns what `helm registry login` stored for a host, else what `docker login` did.
func RegistryCredential(ctx context.Context, host string) (auth.Credential, error) {
	options := credentials.StoreOptions{DetectDefaultNativeStore: true}
	var stores []credentials.Store
	path := cli.New().RegistryConfig
	// Like Helm, take an empty file for no logins.
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		store, err := credentials.NewStore(path, options)
		if err != nil {
			return auth.EmptyCredential, problem.Problem{
				At: problem.Position{File: path}, Cause: "Helm's registry logins cannot be read",
				Next: "repair or remove the file, then run `helm registry login`",
			}
		}
		stores = append(stores, store)
	}

	if docker, err := credentials.NewStoreFromDocker(options); err == nil {
		stores = append(stores, docker)
	}
	if len(stores) == 0 {
		return auth.EmptyCredential, nil
	}

	credential, err := credentials.Credential(credentials.NewStoreWithFallbacks(stores[0], stores[1:]...))(ctx, host)
	if err != nil { // The store's own message can quote a malformed password.
		return auth.EmptyCredential, problem.Problem{
			Object: host, Cause: "the stored login cannot be read",
			Next: "check the credential helper in Helm's or Docker's config.json, or run `helm registry login` again",
		}
	}
	return credential, nil
}
