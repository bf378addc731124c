package spec

import (
	"slices"
	"strings"

	"meshup/engine/kube"
	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/catalogue"
)

// Survey is what a question may go by. Until the cluster and the repositories
// have answered, it holds only Doc.
type Survey struct {
	// Doc is the config with the answers so far.
	Doc   *yamldoc.Doc
	Facts kube.Facts
	// Serves reports whether the cluster has a kind. It is never nil.
	Serves func(group, kind string) bool
	// Versions holds what the repositories list, newest first, by catalogue key.
	Versions map[string][]string
}

// Text returns the scalar at a full dotted path, or "".
func (s *Survey) Text(path string) string {
	text, _ := s.Doc.Text(yamldoc.P(path))
	return text
}

// On reports whether the block at a full dotted path is present and not turned off.
func (s *Survey) On(path string) bool { return IsOn(s.Doc, path) }

// IsOn is Survey.On for a config outside the wizard.
func IsOn(doc *yamldoc.Doc, path string) bool {
	enabled := true
	_ = doc.Decode(yamldoc.P(path).Child("enabled"), &enabled) // loading the config reports a bad value
	return doc.Has(yamldoc.P(path)) && enabled
}

// Turn switches the block at a full dotted path on or off. A block that has
// settings is kept, with `enabled: false`.
func (s *Survey) Turn(path string, on bool) (*yamldoc.Doc, error) {
	at := yamldoc.P(path)
	switch {
	case on == s.On(path):
		return s.Doc, nil
	case on && s.Doc.Has(at):
		return s.Doc.Delete(at.Child("enabled"))
	case on:
		return s.Doc.Set(at, struct{}{})
	case len(s.Doc.Keys(at)) > 0, s.Doc.Layered():
		return s.Doc.Set(at.Child("enabled"), false)
	}
	return s.Doc.Delete(at)
}

// VersionOptions offers a chart's versions: the newest patch of each minor that
// the repository lists, the tested ones, and current.
func (s *Survey) VersionOptions(listingKey, current string) []Option {
	listing := catalogue.All()[listingKey]
	offered := slices.Clone(listing.Tested)
	if listed := s.Versions[listingKey]; len(listed) > 0 {
		newest := slices.CompactFunc(slices.Clone(listed), func(a, b string) bool { return versions.Minor(a) == versions.Minor(b) })
		offered = slices.DeleteFunc(offered, func(v string) bool { return !slices.Contains(listed, v) })
		offered = append(offered, newest[:min(len(newest), 8)]...)
	}

	if current != "" {
		offered = append(offered, current)
	}
	slices.SortStableFunc(offered, func(a, b string) int { return versions.Compare(b, a) })
	var options []Option
	for _, version := range slices.Compact(offered) {
		var notes []string
		if supported, fits := listing.Support(version, s.Facts.Version); !fits {
			notes = append(notes, "not supported on "+s.Facts.Minor())
		} else if supported != "" {
			notes = append(notes, "Kubernetes "+supported)
		}
		if !slices.Contains(listing.Tested, version) {
			notes = append(notes, "untested")
		}
		options = append(options, Option{Value: version, Note: strings.Join(notes, ", ")})
	}
	return options
}

// SuggestVersion picks the catalogue's default if it is on offer and fits the cluster, else the newest that does.
func (s *Survey) SuggestVersion(listingKey string) string {
	listing := catalogue.All()[listingKey]
	options := s.VersionOptions(listingKey, "")
	fitting := slices.DeleteFunc(slices.Clone(options), func(o Option) bool {
		_, fits := listing.Support(o.Value, s.Facts.Version)
		return !fits
	})
	if len(fitting) == 0 {
		fitting = options
	}
	if slices.ContainsFunc(fitting, func(o Option) bool { return o.Value == listing.DefaultVersion() }) {
		return listing.DefaultVersion()
	}
	return fitting[0].Value
}
