package istio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// firstAmbient is the first version whose ambient mode is stable.
const firstAmbient = "1.24"

// fillIn settles what the file leaves to the installation.
func (s *Settings) fillIn(ctx context.Context, env *spec.Env) {
	if s.Mode == "" && runsAmbient(env.Inventory) {
		s.Mode = ambient
	}
	if env.Stack.Platform == "openshift" && s.CNI == nil {
		s.CNI = &spec.Chart{}
	}

	if len(s.Revisions) == 0 {
		implied := Revision{index: -1}
		if s.Istiod == nil || s.Istiod.Version == "" {
			implied.Version = catalogue.All()["istiod"].DefaultVersion()
			if tag, installed := env.Inventory.Entry(tagName(s.Tags.Stable)); installed {
				implied.Version = tag.Version
			}
		}
		s.Revisions = []Revision{implied}
	}

	for i, r := range s.Revisions {
		if r.Version == "" && r.Name != "" && (s.Istiod == nil || s.Istiod.Version == "") {
			if installed := env.Installed(ctx, s.Namespace, cmp.Or(r.ReleaseName, istiodName(r.Name))); installed != nil {
				s.Revisions[i].Version = installed.Version()
			}
		}
	}
}

func (s *Settings) check(env *spec.Env) {
	env.CheckName("namespace", s.Namespace)
	env.CheckName("rootNamespace", s.RootNamespace)
	s.checkRevisions(env)
	s.checkTags(env)
	s.checkNamespaces(env)
	if s.Istiod != nil && s.Istiod.Namespace != "" && s.Istiod.Namespace != s.Namespace {
		env.Refuse("istiod.namespace", "differs from the control plane's namespace, "+s.Namespace, "set istio.namespace instead")
	}

	essential := map[string]*spec.Chart{"base": s.Base, "istiod": s.Istiod}
	for _, path := range slices.Sorted(maps.Keys(essential)) {
		if block := essential[path]; block != nil && !block.On() {
			env.Refuse(path+".enabled", "Istio cannot run without it", "remove this key")
		}
	}
	s.checkGateways(env)
	s.checkCA(env)
	s.checkTelemetry(env)
	switch {
	case s.Mode == ambient && env.Facts.Autopilot:
		env.Refuse("mode",
			"GKE Autopilot does not allow Istio's CNI node agent, which ambient mode needs",
			"use sidecars without cni, or a GKE Standard cluster")
	case s.hasCNI() && env.Facts.Autopilot:
		env.Refuse("cni", "GKE Autopilot does not allow Istio's CNI node agent", "remove this block, or use a GKE Standard cluster")
	case s.Mode == ambient && s.CNI != nil && !s.CNI.On():
		env.Refuse("cni.enabled", "ambient mode cannot work without the CNI node agent", "remove this key")
	case s.Mode != ambient && s.Ztunnel.Present():
		env.Refuse("ztunnel", "belongs to ambient mode", "set `mode: ambient`, or remove this block")
	case env.Stack.Platform == "openshift" && !s.hasCNI():
		env.Refuse("cni.enabled", "OpenShift does not allow the init container that sidecars need without CNI", "remove this key")
	}
}

func (s *Settings) checkRevisions(env *spec.Env) {
	names, roles := map[string]bool{}, map[string]string{}
	for _, r := range s.Active() {
		if r.Version == "" {
			env.Refuse(r.path(), "has no version", "add one, such as `version: "+catalogue.All()["istiod"].DefaultVersion()+"`")
			continue
		}
		if _, err := semver.StrictNewVersion(r.Version); err != nil {
			env.Refuse(r.path()+".version", strconv.Quote(r.Version)+" is not a full version", "write all three numbers, such as "+fullVersion(r.Version))
			continue
		}
		if strings.Contains(r.Name, ".") {
			env.Refuse(r.path()+".name", "a revision's name cannot have dots", "write "+nameFor(r.Name))
		} else {
			env.CheckLabel(r.path()+".name", r.Name)
		}
		if names[r.Name] {
			env.Refuse(r.path(), "two revisions are named "+r.Name, "give one of them another name")
		}
		if other, taken := roles[r.Role]; taken && r.Role != "" {
			env.Refuse(r.path()+".role",
				fmt.Sprintf("two revisions are %s: %s and %s", r.Role, other, r.Name),
				"keep one "+r.Role+"; the roles are stable, canary and old-stable")
		}
		if r.Namespace != "" && r.Namespace != s.Namespace {
			env.Refuse(r.path()+".namespace", "revisions share one root CA, so they share one namespace", "set istio.namespace instead")
		}
		if s.Mode == ambient && !versions.AtLeast(r.Version, firstAmbient) {
			env.Refuse(r.path()+".version", "ambient mode needs Istio "+firstAmbient+" or later", "choose a later version, or sidecars")
		}
		names[r.Name], roles[r.Role] = true, r.Name
	}
	if _, ok := s.WithRole(Stable); !ok {
		env.Refuse("revisions", "none of them is stable", "give one `role: stable`")
	}
}

// fullVersion suggests a tested version for one that was cut short.
func fullVersion(short string) string {
	listing := catalogue.All()["istiod"]
	if i := slices.IndexFunc(listing.Tested, func(v string) bool { return strings.HasPrefix(v, short+".") }); i >= 0 {
		return listing.Tested[i]
	}
	return listing.DefaultVersion()
}

func (s *Settings) checkTags(env *spec.Env) {
	taken := []string{defaultName}
	for _, r := range s.Active() {
		taken = append(taken, r.Name)
	}
	claim := func(path, tag string) {
		env.CheckName(path, tag)
		if tag == "" || slices.Contains(taken, tag) {
			env.Refuse(path, fmt.Sprintf("%q is empty, or already names a revision or a tag", tag), "choose another name")
		}
		taken = append(taken, tag)
	}
	claim("tags.stable", s.Tags.Stable)
	claim("tags.canary", s.Tags.Canary)
	claim("tags.oldStable", s.Tags.OldStable)
	for _, r := range s.Active() {
		for i, tag := range r.Tags {
			claim(r.path()+".tags."+strconv.Itoa(i), tag)
		}
	}
}

func (s *Settings) checkNamespaces(env *spec.Env) {
	check := func(path, name string) {
		env.CheckLabel(path, name)
		if s.staysOut(name) {
			env.Refuse(path, name+" is a namespace of Kubernetes or of the mesh itself, and must stay unlabelled", "remove it from the list")
		}
	}
	env.UserNamespaces("inject", s.Inject, check)
	env.UserNamespaces("shifted", s.Shifted, check)

	if _, ok := s.WithRole(Canary); !ok && len(s.Shifted) > 0 {
		env.Refuse("shifted", "there is no canary revision to follow", "remove this list, or add a revision with `role: canary`")
	}
}

// staysOut reports a namespace that must not be put in the mesh.
func (s *Settings) staysOut(name string) bool {
	return slices.Contains(neverInjected, name) || name == s.Namespace || slices.Contains(s.gatewayNamespaces(), name)
}
