package prometheus

import (
	"encoding/json"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/spec"
)

const meshName = name + "-mesh"

// meshMonitoring holds the mesh's monitors, and its dashboard in the form that Grafana's sidecar loads.
func (s *Settings) meshMonitoring(env *spec.Env, namespace string, needs ...string) component.Component {
	mesh := env.Offers.Mesh
	var objects []object.Object
	for _, monitor := range mesh.Monitors {
		monitor = monitor.DeepCopy()
		for label, value := range s.MonitorLabels {
			object.SetLabel(monitor, label, value)
		}
		objects = append(objects, monitor)
	}
	files := map[string]string{mesh.Name + "-mesh.json": dashboard(mesh)}
	config := object.New(object.ConfigMap("", mesh.Name+"-mesh-dashboard"), map[string]any{"data": files})
	object.SetLabel(config, "grafana_dashboard", "1")
	return env.Objects(meshName, "", namespace, append(objects, config), needs...)
}

func dashboard(mesh *spec.MeshOffer) string {
	const width, height = 12, 8 // two to a row
	source := map[string]any{"type": "prometheus", "uid": "${datasource}"}
	var panels []any
	for i, p := range mesh.Panels {
		panels = append(panels, map[string]any{
			"id": i + 1, "type": "timeseries", "title": p.Title, "datasource": source,
			"gridPos":     map[string]int{"x": i % 2 * width, "y": i / 2 * height, "w": width, "h": height},
			"fieldConfig": map[string]any{"defaults": map[string]string{"unit": p.Unit}},
			"targets":     []any{map[string]any{"refId": "A", "expr": p.Query, "legendFormat": p.Legend, "datasource": source}},
		})
	}
	data, _ := json.MarshalIndent(map[string]any{ // strings and numbers always encode
		"uid": "meshup-" + mesh.Name, "title": "Service mesh (" + mesh.Name + ")", "schemaVersion": 38, "refresh": "30s",
		"time":       map[string]string{"from": "now-1h", "to": "now"},
		"templating": map[string]any{"list": []any{map[string]string{"name": "datasource", "type": "datasource", "query": "prometheus"}}},
		"panels":     panels,
	}, "", "  ")
	return string(data)
}
