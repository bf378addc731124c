package monitor

import (
	"cmp"
	"fmt"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/ops/monitor"
	"meshup/tui/widget/live"
	"meshup/tui/widget/table"
	"meshup/tui/widget/textview"
	"meshup/tui/widget/theme"
)

// row is anything that the cursor can be on. Its text is clean.
type row struct {
	// id tells it from the others where its name does not.
	id, name string
	health   monitor.Health
	// words are what a filter finds besides its name.
	words string
	cells func() []string
	// facts are what its overview says, below its findings.
	facts    func() textview.Text
	findings problem.List

	// refs are the objects whose logs, events and YAML it stands for. container narrows them to one log.
	refs      []object.Ref
	container string
	// inside makes the level that enter opens. It is nil at the bottom.
	inside func() *level

	// components are the one that it is, or those of the group that it heads.
	components []monitor.Component
	group      string
	// namespace is set on a namespace's row.
	namespace string
}

// level is one list on the way down.
type level struct {
	title string
	list  func(live.View) []row
	table table.Table[row]
}

func newLevel(title, empty string, columns []table.Column, list func(live.View) []row) *level {
	return &level{title: title, list: list, table: table.Table[row]{
		Columns: columns, Empty: empty,
		Cells: func(r row) []string { return r.cells() },
		Name:  func(r row) string { return cmp.Or(r.id, r.name) },
		Words: func(r row) string { return r.name + " " + string(r.health) + " " + r.words },
		Look: func(r row) table.Look {
			if r.health == monitor.Unhealthy {
				return table.Faulty
			}
			return table.Normal
		},
	}}
}

func (l *level) refresh(view live.View) { l.table.Set(l.list(view)) }

// attention marks a row with a warning, which is no verdict on its health.
const attention monitor.Health = "warning"

func symbol(health monitor.Health) string {
	if health == attention {
		return "!"
	}
	return health.Symbol()
}

func marked(health monitor.Health, name string) string {
	return theme.Mark(symbol(health)) + " " + name
}

// coloured gives a status its health's colour, unless all is well.
func coloured(health monitor.Health, status string) string {
	if health == monitor.Healthy {
		return theme.Dim.Render(status)
	}
	return theme.Of(symbol(health)).Render(status)
}

func restartsCell(restarts int) string {
	if restarts > 0 {
		return theme.Warn.Render(fmt.Sprint(restarts))
	}
	return "0"
}

func shortName(ref object.Ref) string {
	return text.Line(theme.Kind(ref.Kind) + "/" + ref.Name)
}

// objectsLevel lists a component's objects, workloads first: they are the ones with more inside.
func objectsLevel(component string) *level {
	columns := []table.Column{{Title: "  OBJECT", Max: 44}, {Title: "NAMESPACE", Spare: 1}, {Title: "STATUS", Fill: true, Min: 20}}
	return newLevel(component, "It has no object that runs or serves.", columns, func(view live.View) []row {
		var workloads, others []row
		for _, c := range view.Picture.Components {
			if c.Name != component {
				continue
			}
			for _, o := range c.Objects {
				if r := objectRow(o, c); o.MayOwnPods() {
					workloads = append(workloads, r)
				} else {
					others = append(others, r)
				}
			}
		}
		return append(workloads, others...)
	})
}

func objectRow(o monitor.Object, of monitor.Component) row {
	r := row{id: o.Key(), name: shortName(o.Ref), health: o.Health, words: o.Message, refs: []object.Ref{o.Ref}}
	r.cells = func() []string {
		return []string{marked(o.Health, r.name), text.Line(o.Namespace), coloured(o.Health, o.Message)}
	}
	r.facts = func() (lines textview.Text) {
		lines.Field("Status", o.Message)
		lines.Field("Namespace", o.Namespace)
		lines.Field("Kind", o.APIVersion+" "+o.Kind)
		return lines
	}
	if o.Health != monitor.Healthy {
		r.findings = of.Findings
	}
	if o.MayOwnPods() {
		r.inside = func() *level { return podsLevel(r.name, r.refs) }
	}
	return r
}

func podsLevel(title string, owners []object.Ref) *level {
	columns := []table.Column{
		{Title: "  POD", Max: 36}, {Title: "READY"}, {Title: "STATUS"}, {Title: "RESTARTS", Spare: 1}, {Title: "AGE"},
		{Title: "PROXY", Spare: 2}, {Title: "NODE", Fill: true, Min: 12, Spare: 3},
	}
	return newLevel(title, "No pod runs here.", columns, func(view live.View) []row { return podRows(view, owners) })
}

func podRows(view live.View, owners []object.Ref) (rows []row) {
	for _, pod := range view.Pods(owners...) {
		ready, restarts := 0, 0
		for _, container := range pod.Containers {
			restarts += container.Restarts
			if container.Ready {
				ready++
			}
		}
		r := row{id: pod.Ref.Key(), name: text.Line(pod.Ref.Name), health: pod.Health, words: pod.Status + " " + pod.Node, refs: []object.Ref{pod.Ref}}
		r.inside = func() *level { return containersLevel(pod.Ref) }
		r.cells = func() []string {
			return []string{
				marked(pod.Health, r.name), fmt.Sprintf("%d/%d", ready, len(pod.Containers)), coloured(pod.Health, pod.Status),
				restartsCell(restarts), theme.Age(pod.Created), pod.Proxy, text.Line(pod.Node),
			}
		}
		r.facts = func() (lines textview.Text) {
			lines.Field("Status", pod.Status)
			lines.Field("Node", pod.Node)
			lines.Field("Proxy", pod.Proxy)
			for _, container := range pod.Containers {
				lines.Field(container.Name, container.Image)
			}
			return lines
		}
		rows = append(rows, r)
	}
	return rows
}

func containersLevel(ref object.Ref) *level {
	columns := []table.Column{{Title: "  CONTAINER"}, {Title: "READY"}, {Title: "RESTARTS"}, {Title: "IMAGE", Fill: true}}
	return newLevel(text.Line(ref.Name), "The pod has gone.", columns, func(view live.View) (rows []row) {
		for _, pod := range view.Pods(ref) {
			for _, c := range pod.Containers {
				r, ready := row{name: c.Name, health: monitor.Healthy, refs: []object.Ref{ref}, container: c.Name}, "yes"
				if !c.Ready {
					r.health, ready = pod.Health, "no"
				}
				r.cells = func() []string { return []string{marked(r.health, c.Name), ready, restartsCell(c.Restarts), c.Image} }
				r.facts = func() textview.Text { return textview.Text{{Label: "Image", Text: c.Image}} }
				rows = append(rows, r)
			}
		}
		return rows
	})
}
