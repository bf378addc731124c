package source

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"meshup/engine/helm"
	"meshup/engine/problem"
)

var errNotAChart = errors.New("the artifact is not a Helm chart")

// A tag cannot hold a plus sign, so Helm writes an underscore for it.
func tagOfVersion(version string) string { return strings.ReplaceAll(version, "+", "_") }
func versionOfTag(tag string) string     { return strings.ReplaceAll(tag, "_", "+") }

// inRegistry runs use on a chart's OCI repository. Only one on this machine may do without TLS.
func (s *Source) inRegistry(ctx context.Context, repo *url.URL, name string, use func(*orasremote.Repository) error) error {
	r, err := s.remote(ctx, repo)
	if err != nil {
		return err
	}
	store, err := orasremote.NewRepository(repo.Host + path.Join("/", repo.Path, name))
	if err != nil {
		return problem.Problem{
			Object: display(repo.JoinPath(name)), Cause: "not a valid OCI repository name",
			Next: "use lower-case letters, digits and dashes, with the version apart",
		}
	}

	client := &auth.Client{Client: r.client, Cache: auth.NewCache(), Credential: helm.RegistryCredential}
	client.SetUserAgent("meshup")
	if r.access.Username != "" {
		client.Credential = auth.StaticCredential(repo.Host, auth.Credential{Username: r.access.Username, Password: r.access.Password})
	}
	store.Client = client
	if err = use(store); errors.Is(err, http.ErrSchemeMismatch) && isLoopback(repo) {
		store.PlainHTTP = true
		err = use(store)
	}
	if response, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(response.StatusCode)
	}

	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return statusError(http.StatusUnauthorized)
	case errors.Is(err, errdef.ErrNotFound), errors.Is(err, errdef.ErrInvalidReference):
		return statusError(http.StatusNotFound)
	}
	return err
}

func (s *Source) registryReleases(ctx context.Context, repo *url.URL, name string) ([]release, error) {
	return s.tags.get(ctx, repo.JoinPath(name).String(), func() ([]release, error) {
		var releases []release
		err := s.inRegistry(ctx, repo, name, func(store *orasremote.Repository) error {
			return store.Tags(ctx, "", func(tags []string) error {
				for _, tag := range tags {
					// Tags such as 1 or 1.2 float, so only whole versions count.
					if strings.Count(tag, ".") >= 2 {
						releases = append(releases, release{Version: versionOfTag(tag)})
					}
				}
				return nil
			})
		})
		if err != nil {
			return nil, s.explain(repo.JoinPath(name), err)
		}
		return releases, nil
	})
}

// registryDownload asks for the tag directly, since a login may be allowed to pull but not to list.
func (s *Source) registryDownload(ctx context.Context, repo *url.URL, name, version string) (string, []byte, error) {
	for _, spelling := range []string{bare(version), "v" + bare(version)} {
		var data []byte
		err := s.inRegistry(ctx, repo, name, func(store *orasremote.Repository) (err error) {
			data, err = pullChart(ctx, store, tagOfVersion(spelling))
			return err
		})
		switch {
		case err == nil:
			return spelling, data, nil
		case errors.Is(err, content.ErrMismatchedDigest), errors.Is(err, content.ErrTrailingData):
			return "", nil, s.damaged(repo, name, version, "the archive does not match the digest in the registry")
		case errors.Is(err, errNotAChart):
			return "", nil, problem.Problem{Object: display(repo.JoinPath(name)), Cause: err.Error(), Next: "check the chart's name and repository"}
		case !errors.Is(err, statusError(http.StatusNotFound)):
			return "", nil, s.explain(repo.JoinPath(name), err)
		}
	}

	releases, err := s.registryReleases(ctx, repo, name)
	if err != nil {
		return "", nil, err
	}
	return "", nil, s.unknownVersion(repo, name, version, releases)
}

func pullChart(ctx context.Context, store *orasremote.Repository, tag string) ([]byte, error) {
	_, data, err := oras.FetchBytes(ctx, store, tag, oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(data, &manifest) != nil {
		return nil, errNotAChart
	}
	for _, layer := range manifest.Layers {
		switch {
		case !helm.IsChartLayer(layer.MediaType):
		case layer.Size > maxDownload:
			return nil, errTooLarge
		default:
			return content.FetchAll(ctx, store, layer)
		}
	}
	return nil, errNotAChart
}
