//go:build full

package e2e

import "fmt"

// In these charts SIDE stands for a word that differs between Helm's copy and meshup's, so that both fit in one cluster.

// marker is a hook that shows, by its content and its age, when it last ran.
func marker(name, events, weight, policies string) string {
	annotations := fmt.Sprintf("helm.sh/hook: %q, helm.sh/hook-weight: %q", events, weight)
	if policies != "" {
		annotations += fmt.Sprintf(", helm.sh/hook-delete-policy: %q", policies)
	}
	return fmt.Sprintf(`
---
apiVersion: v1
kind: ConfigMap
metadata: {name: %s, annotations: {%s}}
data: {revision: "{{ .Release.Revision }}", upgrade: "{{ .Release.IsUpgrade }}"}
`, name, annotations)
}

// failingJob is a hook that fails, and is rendered only while the value fail names its event.
func failingJob(event, policies string) string {
	return fmt.Sprintf(`
{{ if eq .Values.fail %[1]q }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: failing-%[1]s
  annotations: {helm.sh/hook: %[1]s, helm.sh/hook-weight: "5", helm.sh/hook-delete-policy: %[2]q, helm.sh/hook-output-log-policy: hook-succeeded}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: failing}}
    spec: {restartPolicy: Never, containers: [{name: job, image: "job:1"}]}
{{ end }}
`, event, policies)
}

const everyEvent = "pre-install,post-install,pre-upgrade,post-upgrade,pre-rollback,post-rollback,pre-delete,post-delete"

var hooksChart = map[string]string{
	"values.yaml": "{stage: one, fail: never}",
	"plain.yaml":  "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: { {{ .Values.stage }}: here }}",
	"order.yaml": marker("z-first", "pre-install, PRE-UPGRADE", "-3", "") + marker("b-tied", "pre-install,pre-upgrade", "2", "") +
		marker("a-tied", "pre-install,pre-upgrade", "2", "") + marker("bad-weight", "pre-install,pre-upgrade", "x", "") +
		marker("after-the-failure", "pre-upgrade,post-upgrade", "10", ""),
	"events.yaml": marker("installed", "post-install", "0", "") + marker("going-back", "pre-rollback", "0", "") +
		marker("gone-back", "post-rollback", "0", "") + marker("leaving", "pre-delete", "0", "") +
		marker("left", "post-delete", "0", "") + marker("tested", "test-success", "0", ""),
	"policies.yaml": marker("replaced", everyEvent, "1", "before-hook-creation") + marker("spent", everyEvent, "1", "hook-succeeded") +
		marker("never-fails", everyEvent, "1", "before-hook-creation, hook-failed"),
	"unknown.yaml": marker("helm-2", "crd-install", "0", "") + marker("half-known", "pre-install,post-lunch", "0", "") + marker("blank", "", "0", ""),
	"failing.yaml": failingJob("pre-upgrade", "hook-succeeded") + failingJob("post-upgrade", "hook-failed"),
}

func definition(plural, kind, annotations string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.SIDE.test, annotations: {%[3]s}}
spec:
  group: SIDE.test
  scope: Namespaced
  names: {kind: %[2]s, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, kind, annotations)
}

var objectsChart = map[string]string{
	"./Chart.yaml": `
apiVersion: v2
name: objects
version: 1.0.0
dependencies:
  - {name: part, version: 1.0.0, import-values: [{child: offered, parent: imported}]}
  - {name: part, version: 1.0.0, alias: spare, condition: spare.enabled}
`,
	"values.yaml": "{stage: one, fail: never, global: {team: blue}, part: {size: 2}, spare: {enabled: false}, doomed: default}",
	"NOTES.txt":   "Stage {{ .Values.stage }} of {{ .Release.Name }}",

	"charts/part/Chart.yaml":          "{apiVersion: v2, name: part, version: 1.0.0}",
	"charts/part/values.yaml":         "{size: 1, colour: red, offered: {port: 80}}",
	"charts/part/templates/NOTES.txt": "A subchart's notes are not shown.",
	"charts/part/templates/part.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Chart.Name }} }, data: {values: {{ toJson .Values | quote }} }}",

	"crds/widgets.yaml": definition("widgets", "Widget", ""),
	"gadgets.yaml":      definition("gadgets", "Gadget", "helm.sh/resource-policy: keep"),
	"widget.yaml":       "{apiVersion: SIDE.test/v1, kind: Widget, metadata: {name: w}, spec: { {{ .Values.stage }}: true }}",
	"failing.yaml":      failingJob("pre-upgrade", "hook-failed") + failingJob("post-upgrade", "before-hook-creation"),
	"seen.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  values: {{ toJson .Values | quote }}
  release: {{ toJson .Release | quote }}
  kubernetes: {{ toJson .Capabilities.KubeVersion | quote }}
  kinds: "{{ range list "apps/v1" "batch/v1/Job" "SIDE.test/v1/Widget" "no.test/v1" }}{{ $.Capabilities.APIVersions.Has . }} {{ end }}"
  before: {{ dig "data" "stage" "nothing" (lookup "v1" "ConfigMap" .Release.Namespace "seen") }}
  stage: {{ .Values.stage }}
`,
	"leavers.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: kept-to-the-end, annotations: {helm.sh/resource-policy: keep}}, stringData: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: only-in-{{ .Values.stage }} }}
{{ if eq .Values.stage "one" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kept-early, annotations: {helm.sh/resource-policy: keep}}}
{{ end }}
`,
	"app.yaml": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, labels: { {{ .Values.stage }}: here }}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {serviceAccountName: app, containers: [{name: app, image: "app:1", env: [{name: {{ upper .Values.stage }}, value: here}]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app}, roleRef: {kind: Role, name: app}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
`,
}
