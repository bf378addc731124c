package linkerd

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/kit/precheck"
	"meshup/presets/spec"
)

// firstWithInitInProxy is the first version whose proxy image also holds the init container's program.
const firstWithInitInProxy = "2025.11.3"

// MovesBetween implements spec.Mesh. A config that names no version stays at the installed one.
func (mesh) MovesBetween(_, wanted *yamldoc.Doc, inventory *record.Inventory) []spec.Move {
	installed, _ := inventory.Entry(controlPlaneName)
	version, _ := wanted.Text(yamldoc.P(spec.Linkerd + ".version"))
	if to := chartVersion(version); versions.Older(installed.Version, to) {
		return []spec.Move{{From: installed.Version, To: to}}
	}
	return nil
}

// CheckMove implements spec.Mesh. The chart itself refuses a Kubernetes that is too old, and checkSkew proxies that are too far behind.
func (mesh) CheckMove(ctx context.Context, move spec.PlannedMove) problem.List {
	notes := precheck.Load(spec.Linkerd)
	cluster, unread := precheck.Read(ctx, move.Cluster, notes.Kinds(move.From, move.To)).Wait()
	cluster.Settings = precheck.SettingsOf(move.Components)
	_, hasCNI := move.Inventory.Entry(cniName)
	return append(unread, notes.Judge(move.From, move.To, cluster, upgradeFindings(cluster, hasCNI))...)
}

// upgradeFindings works out the conditions that assets/upgrades/linkerd.yaml names.
func upgradeFindings(cluster precheck.Cluster, hasCNI bool) map[string][]string {
	if hasCNI || cluster.IsTrue("cniEnabled") {
		return nil // the node agent does the init container's work
	}
	lacksInit := func(tag string) bool {
		return tag != chartVersion(tag) && versions.Older(chartVersion(tag), firstWithInitInProxy)
	}

	var pinned []string
	for _, setting := range cluster.SettingsAt("proxy.image.version") {
		if lacksInit(fmt.Sprint(setting.Value)) {
			pinned = append(pinned, setting.String())
		}
	}
	for _, member := range slices.Concat(cluster.Namespaces, cluster.Pods) {
		if tag := member.Annotations[pinAnnotation]; lacksInit(tag) {
			pinned = append(pinned, member.String()+" asks for "+tag)
		}
	}
	return map[string][]string{"old-proxy-images": pinned}
}
