package source

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"meshup/engine/helm"
	"meshup/engine/problem"
)

const parallelDownloads = 6

// mirror is a folder or a URL that holds other hosts' files at HOST/PATH, or "" for none.
type mirror string

func (m mirror) isFolder() bool { return m != "" && !strings.Contains(string(m), "://") }

func (m mirror) root() (*url.URL, error) { return parseURL("the mirror", string(m), "https", "http") }

// advice is the next step when a mirror lacks something, and "" without a mirror.
func (m mirror) advice() string {
	if m == "" {
		return ""
	}
	return "run `meshup mirror DIR` with this config where there is a network, and bring the result here"
}

// mirrorPath is HOST/PATH. No URL can make it lead out of the mirror.
func mirrorPath(u *url.URL) (string, error) {
	name := strings.TrimSuffix(u.Host+path.Clean("/"+u.Path), "/")
	if !fs.ValidPath(name) || strings.Contains(name, `\`) {
		return "", problem.Problem{Object: display(u), Cause: "this address has no place in a mirror", Next: "correct the URL"}
	}
	return name, nil
}

func (m mirror) file(u *url.URL) (string, error) {
	name, err := mirrorPath(u)
	return filepath.Join(string(m), filepath.FromSlash(name)), err
}

func (m mirror) url(u *url.URL) (*url.URL, error) {
	root, err := m.root()
	if err != nil {
		return nil, err
	}
	name, err := mirrorPath(u)
	root.Path, root.RawPath = path.Join("/", root.Path, name), ""
	return root, err
}

// SaveMirror makes dir serve as a mirror for the charts and files, adding to what
// it holds. Local charts need no mirror and are skipped. Everything is fetched
// before anything is written, and all that cannot be fetched is reported at once.
func (s *Source) SaveMirror(ctx context.Context, dir string, charts []Ref, files []string) error {
	archives := make([]archive, len(charts))
	manifests := make([][]byte, len(files))
	chartFailures, fileFailures := make([]error, len(charts)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(parallelDownloads)
	for i, ref := range charts {
		if ref.Path != "" {
			continue
		}
		group.Go(func() error {
			archives[i], chartFailures[i] = s.verifiedArchive(ctx, ref)
			return chartFailures[i]
		})
	}
	for i, address := range files {
		group.Go(func() error {
			manifests[i], fileFailures[i] = s.File(ctx, address)
			return fileFailures[i]
		})
	}

	err := group.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		var problems problem.List
		for _, failure := range slices.Concat(chartFailures, fileFailures) {
			problems = append(problems, problem.From(failure)...)
		}
		return problems.Unique()
	}

	for i, ref := range charts {
		if ref.Path != "" {
			continue
		}
		if err := mirror(dir).saveChart(ref, archives[i]); err != nil {
			return unsaved(dir, err)
		}
	}
	for i, address := range files {
		if err := mirror(dir).saveFile(address, manifests[i]); err != nil {
			return unsaved(dir, err)
		}
	}
	return nil
}

func unsaved(dir string, err error) error {
	if known, ok := errors.AsType[problem.Problem](err); ok {
		return known
	}
	return problem.Problem{Object: dir, Cause: "cannot hold the mirror: " + err.Error(), Next: "name a folder that you may write to"}
}

// saveChart writes the archive beside its index, and only then lists it.
func (m mirror) saveChart(ref Ref, a archive) error {
	repo, err := parseRepo(ref.Repo)
	if err != nil {
		return err
	}
	folder, err := m.file(repo)
	if err != nil {
		return err
	}

	name := url.QueryEscape(ref.Name + "-" + tagOfVersion(a.version) + ".tgz")
	listing := filepath.Join(folder, indexFile)
	existing, err := os.ReadFile(listing)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	merged, err := helm.AddToIndex(existing, a.chart, helm.IndexEntry{Name: ref.Name, Version: a.version, URL: url.PathEscape(name), Digest: digest(a.data)})
	if err != nil {
		return problem.Problem{
			At:    problem.Position{File: listing},
			Cause: "not the index of a chart repository",
			Next:  "remove the file, or choose another folder",
		}
	}

	if err := writeFile(filepath.Join(folder, name), a.data, 0o644); err != nil {
		return err
	}
	return writeFile(listing, merged, 0o644)
}

func (m mirror) saveFile(address string, data []byte) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	file, err := m.file(u)
	if err != nil {
		return err
	}
	return writeFile(file, data, 0o644)
}
