package source

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"meshup/engine/problem"
)

// parseURL never repeats a bad address, in which a password cannot be told from the rest.
func parseURL(what, address string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, problem.Problem{
			Cause: what + " is not a valid URL",
			Next:  "start it with " + strings.Join(schemes, ":// or ") + "://, and percent-encode any password in it",
		}
	}
	return u, nil
}

func parseRepo(address string) (*url.URL, error) {
	u, err := parseURL("the chart repository", address, "https", "http", "oci")
	if err != nil {
		return nil, err
	}
	u.Path = strings.TrimRight(u.Path, "/")
	u.RawPath = strings.TrimRight(u.RawPath, "/")
	return u, nil
}

func anonymous(u *url.URL) *url.URL {
	out := *u
	out.User = nil
	return &out
}

// display leaves out the user and the query, either of which may be a credential.
func display(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

func isLoopback(u *url.URL) bool {
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}
