package helm

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/repo"
	"sigs.k8s.io/yaml"

	"meshup/engine/problem"
)

// RepositoryAccess is what `helm repo add` recorded about reaching a repository.
type RepositoryAccess struct {
	Username, Password string
	// PassCredentials lets the password follow chart URLs to other hosts.
	PassCredentials bool
	// TLS is nil where the defaults serve.
	TLS *tls.Config
}

// FindRepositoryAccess returns Helm's settings for the first of urls that it has any for.
func FindRepositoryAccess(urls ...string) (RepositoryAccess, error) {
	path := cli.New().RepositoryConfig
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return RepositoryAccess{}, nil
	}
	var file repo.File
	if err == nil && yaml.Unmarshal(data, &file) != nil {
		err = errors.New("not a valid list of Helm repositories")
	}
	if err != nil {
		return RepositoryAccess{}, problem.Problem{At: problem.Position{File: path}, Cause: err.Error(), Next: "repair the file until `helm repo list` works"}
	}

	for _, url := range urls {
		for _, entry := range file.Repositories {
			if entry == nil || strings.TrimRight(entry.URL, "/") != strings.TrimRight(url, "/") {
				continue
			}
			config, err := repositoryTLS(entry)
			if err != nil {
				return RepositoryAccess{}, problem.Problem{
					At: problem.Position{File: path}, Object: "repository " + entry.Name, Cause: err.Error(),
					Next: "correct its certificate files with `helm repo add --force-update`",
				}
			}
			return RepositoryAccess{entry.Username, entry.Password, entry.PassCredentialsAll, config}, nil
		}
	}
	return RepositoryAccess{}, nil
}

func repositoryTLS(entry *repo.Entry) (*tls.Config, error) {
	if entry.CAFile == "" && entry.CertFile == "" && !entry.InsecureSkipTLSverify {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: entry.InsecureSkipTLSverify}
	if entry.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(entry.CertFile, entry.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("loading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	if entry.CAFile != "" {
		pem, err := os.ReadFile(entry.CAFile)
		if err != nil {
			return nil, fmt.Errorf("loading the CA: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", entry.CAFile)
		}
	}
	return config, nil
}

// IndexEntry is a chart's listing in a repository's index.yaml.
type IndexEntry struct {
	Name, Version, URL, Digest string
}

// AddToIndex returns an index.yaml, which may be empty, with the chart listed.
// It replaces a listing of the same version and keeps all others.
func AddToIndex(index []byte, c *Chart, entry IndexEntry) ([]byte, error) {
	file := repo.IndexFile{APIVersion: repo.APIVersionV1}
	if err := yaml.Unmarshal(index, &file); err != nil {
		return nil, err
	}
	if file.Entries == nil {
		file.Entries = map[string]repo.ChartVersions{}
	}
	for name, versions := range file.Entries {
		file.Entries[name] = slices.DeleteFunc(versions, func(v *repo.ChartVersion) bool {
			return v == nil || v.Metadata == nil ||
				name == entry.Name && strings.TrimPrefix(v.Version, "v") == strings.TrimPrefix(entry.Version, "v")
		})
	}
	metadata := *c.pristine.Metadata
	metadata.Name, metadata.Version = entry.Name, entry.Version
	file.Entries[entry.Name] = append(file.Entries[entry.Name], &repo.ChartVersion{Metadata: &metadata, URLs: []string{entry.URL}, Digest: entry.Digest})
	file.SortEntries()
	return yaml.Marshal(file)
}
