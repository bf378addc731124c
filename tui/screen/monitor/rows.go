package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"meshup/engine/object"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/census"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/live"
	"meshup/tui/widget/table"
)

// row is anything that the cursor can be on. Its text is clean.
type row struct {
	health                monitor.Health
	name, detail, message string
	ready, total          int
	// created and node are set for a pod. Its age is worked out as it is drawn, since time brings no new picture.
	created time.Time
	node    string
	// refs are the objects whose logs and events it stands for. container narrows them to one log.
	refs      []object.Ref
	container string
	// removable is true for a component that meshup installed.
	removable bool
	// inside lists what enter shows. It is nil at the bottom.
	inside lister
}

func (r row) says() string {
	if r.created.IsZero() {
		return r.message
	}
	return sentence(r.message, duration.HumanDuration(time.Since(r.created))+" old", r.node)
}

// lister makes a level's rows from the latest view.
type lister func(live.View) []row

// level is one step of the way down.
type level struct {
	title string
	list  lister
	rows  []row
	table table.Table
}

// refresh keeps the cursor on its row while others come and go.
func (l *level) refresh(view live.View) {
	was := l.row()
	l.rows = l.list(view)
	if at := slices.IndexFunc(l.rows, func(r row) bool { return r.name == was.name }); at >= 0 {
		l.table.Cursor = at
	}
	l.table.Move(0, len(l.rows))
}

func (l *level) row() row {
	if len(l.rows) == 0 {
		return row{}
	}
	return l.rows[l.table.Cursor]
}

// everything lists the components, then the user's workloads that are rolling, then the meshed namespaces.
func everything(view live.View) (rows []row) {
	owned, namespaces := map[object.Ref]bool{}, map[string]monitor.Health{}
	for _, c := range view.Picture.Components {
		r := row{health: c.Health, name: c.Name, detail: c.Version, message: c.Message, ready: c.Ready, total: c.Total, refs: c.Refs(), removable: c.Managed, inside: objectsOf(c.Name)}
		if !c.Managed {
			r.message += " (not installed by meshup)"
		}
		for _, ref := range r.refs {
			owned[ref] = true
		}
		rows = append(rows, r)
	}
	for _, rollout := range view.Picture.Rollouts {
		r := row{
			health: monitor.Rolling, name: text.Line(restart.Workload{Ref: rollout.Ref}.Row()), detail: "rolling", message: rollout.Message,
			ready: rollout.Ready, total: rollout.Wanted, refs: []object.Ref{rollout.Ref}, inside: podsOf(rollout.Ref),
		}
		if rollout.Troubled {
			r.health = monitor.Unhealthy
		}
		if namespaces[rollout.Namespace] != monitor.Unhealthy {
			namespaces[rollout.Namespace] = r.health
		}
		if !owned[rollout.Ref] {
			rows = append(rows, r)
		}
	}
	for _, namespace := range view.Picture.Namespaces {
		r := namespaceRow(namespace)
		switch namespaces[namespace.Name] {
		case monitor.Unhealthy:
			r.health, r.message = monitor.Unhealthy, sentence("a rollout is failing", r.message)
		case monitor.Rolling:
			r.health, r.message = monitor.Rolling, sentence("rolling", r.message)
		}
		rows = append(rows, r)
	}
	return rows
}

// outdated marks a namespace with stale proxies, which is no verdict on its health.
const outdated monitor.Health = "outdated"

func namespaceRow(namespace census.Namespace) row {
	ref := object.Namespace(namespace.Name)
	r := row{health: monitor.Healthy, name: "ns/" + text.Line(namespace.Name), detail: text.Line(namespace.Follows), refs: []object.Ref{ref}, inside: podsOf(ref)}
	var parts []string
	proxies := namespace.Proxies.ByName()
	for _, name := range slices.Sorted(maps.Keys(proxies)) {
		parts = append(parts, fmt.Sprintf("%s on %s", text.Count(proxies[name], "proxy"), name))
	}
	if namespace.Stale > 0 {
		r.health, parts = outdated, slices.Insert(parts, 0, text.Count(namespace.Stale, "pod")+" to restart")
	}
	r.message = cmp.Or(strings.Join(parts, ", "), "no proxies")
	return r
}

var shortKinds = strings.NewReplacer(object.KindCRD, "CRD", "WebhookConfiguration", "Webhook", "PersistentVolumeClaim", "PVC")

// objectsOf lists a component's objects, workloads first: they are the ones with more inside.
func objectsOf(component string) lister {
	return func(view live.View) []row {
		var workloads, others []row
		for _, c := range view.Picture.Components {
			if c.Name != component {
				continue
			}
			for _, o := range c.Objects {
				r := row{health: o.Health, name: text.Line(shortKinds.Replace(o.Kind) + "/" + o.Name), detail: text.Line(o.Namespace), message: o.Message, refs: []object.Ref{o.Ref}}
				if o.MayOwnPods() {
					r.inside = podsOf(o.Ref)
					workloads = append(workloads, r)
				} else {
					others = append(others, r)
				}
			}
		}
		return append(workloads, others...)
	}
}

func podsOf(owner object.Ref) lister {
	return func(view live.View) (rows []row) {
		for _, pod := range view.Monitor.Pods(owner) {
			r := row{health: pod.Health, name: text.Line(pod.Ref.Name), detail: pod.Proxy, total: len(pod.Containers), refs: []object.Ref{pod.Ref}, inside: containersOf(pod.Ref)}
			restarts := 0
			for _, container := range pod.Containers {
				if restarts += container.Restarts; container.Ready {
					r.ready++
				}
			}
			r.message, r.created, r.node = sentence(pod.Status, restarted(restarts)), pod.Created, pod.Node
			rows = append(rows, r)
		}
		return rows
	}
}

func containersOf(ref object.Ref) lister {
	return func(view live.View) (rows []row) {
		for _, pod := range view.Monitor.Pods(ref) {
			for _, c := range pod.Containers {
				r := row{health: monitor.Healthy, name: c.Name, message: sentence(restarted(c.Restarts), c.Image), refs: []object.Ref{ref}, container: c.Name}
				if !c.Ready {
					r.health, r.detail = pod.Health, "not ready"
				}
				rows = append(rows, r)
			}
		}
		return rows
	}
}

func restarted(times int) string {
	if times == 0 {
		return ""
	}
	return text.Count(times, "restart")
}

func sentence(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
