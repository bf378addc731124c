package ops_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/engine/values"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

type files = map[string]string

func crd(group, extraField string) string {
	return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.` + group + `}
spec:
  group: ` + group + `
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: integer}, ` + extraField + `}}
`
}

func hook(when, name, image string) string {
	return `
---
apiVersion: batch/v1
kind: Job
metadata:
  name: ` + name + `
  annotations: {helm.sh/hook: "` + when + `", helm.sh/hook-delete-policy: hook-succeeded}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: ` + name + `}}
    spec: {restartPolicy: Never, containers: [{name: job, image: "` + image + `"}]}
`
}

func TestReleasesAreOrdinaryHelmReleases(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("web", "1.0.0", files{
		"values.yaml": "tag: one\n",
		"app.yaml":    opstest.App("", "web", "web:{{ .Values.tag }}", ""),
		"random.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {drawn: x{{ randAlpha 12 }} }}",
		"extra.yaml":  "{{ if eq .Values.tag \"two\" }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}",
	})
	config := "releases: [{name: web, chart: ./web, values: {tag: TAG}}]"

	u.Sandbox.ResetRequests()
	require.Equal(t, "Plan: 1 to install", u.Plan(u.Config(strings.Replace(config, "TAG", "two", 1))).Summary())
	require.Empty(t, u.Writes())
	u.Do(u.Again())
	u.RequireSettled()
	require.True(t, slices.ContainsFunc(u.Events(), func(e event.Event) bool { return e.Type == event.Log && e.Component == "web" }), "no pod log")
	require.True(t, slices.ContainsFunc(u.Events(), func(e event.Event) bool { return e.Type == event.Kubernetes }), "no Kubernetes event")

	change := u.Plan(u.Config(strings.Replace(config, "TAG", "three", 1)))
	step := change.Plan.Step("web")
	deployment := step.Changes[slices.IndexFunc(step.Changes, func(c *plan.Change) bool { return c.Ref.Kind == "Deployment" })]
	require.Contains(t, step.Diff(deployment), "-      - image: web:two\n+      - image: web:three\n")
	u.Do(u.Again())
	require.Nil(t, u.Get(object.ConfigMap("web", "extra")))

	require.Regexp(t, `web\s+web\s+2\s.*deployed\s+web-1.0.0`, u.Helm("list", "-n", "web"))
	require.Contains(t, u.Helm("get", "values", "web", "-n", "web"), "tag: three")
	require.Regexp(t, `(?s)1\s.*superseded.*2\s.*deployed`, u.Helm("history", "web", "-n", "web"))

	// Helm can carry on from meshup's revisions, and meshup from Helm's.
	u.Helm("rollback", "web", "1", "-n", "web")
	require.NotNil(t, u.Get(object.ConfigMap("web", "extra")))
	require.Equal(t, plan.Upgrade, u.Plan(u.Again()).Plan.Step("web").Action)
	u.Helm("upgrade", "web", u.Dir+"/web", "-n", "web", "--set", "tag=four")
	u.Do(u.Again())
	require.Equal(t, "web:three", object.Containers(u.Get(opstest.Deployment("web", "web")))[0]["image"])
	u.RequireSettled()
}

func TestWhatWasPreviewedIsWhatIsApplied(t *testing.T) {
	u := opstest.Shared(t)
	random := "{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {drawn: x{{ randAlpha 12 }}, size: '{{ .Values.size }}'}}"
	u.Chart("lucky", "1.0.0", files{"random.yaml": random})
	change := u.Plan(u.Config("releases: [{name: lucky, chart: ./lucky, values: {size: 1}}]"))
	result, err := u.Session().Run(t.Context(), change, func(event.Event) {})
	require.NoError(t, err)
	require.True(t, result.OK())
	ref := object.ConfigMap("lucky", "random")
	require.Equal(t, opstest.Find(t, change.Plan, "ConfigMap", "random").Object["data"], u.Get(ref).Object["data"])

	change = u.Plan(u.Config("releases: [{name: lucky, chart: ./lucky, values: {size: 2}}]"))
	u.Patch(ref, `{"data": {"size": "7"}}`)
	_, err = u.Session().Run(t.Context(), change, func(event.Event) {})
	require.ErrorIs(t, err, ops.ErrStale)
	require.Equal(t, "7", object.Text(u.Get(ref).Object, "data", "size"))
}

func TestEachComponentStartsWhenItsOwnNeedsAreReady(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("node", "1.0.0", files{"app.yaml": opstest.App("", "{{ .Release.Name }}", "app:{{ .Values.tag | default 1 }}", "")})
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("slow")})
	defer heal()
	intent := u.Config(`
releases:
  - {name: slow, chart: ./node}
  - {name: after-slow, chart: ./node, needs: [slow]}
  - {name: quick, chart: ./node}
  - {name: after-quick, chart: ./node, needs: [quick]}
  - {name: broken, chart: ./node, values: {tag: missing}}
  - {name: after-broken, chart: ./node, needs: [broken]}
`)
	results := background(t.Context(), u, intent)
	opstest.Eventually(t, "the quick branch", func() bool { return u.Said("✓ after-quick") && u.Said("✗ broken") })
	require.Nil(t, u.Get(opstest.Deployment("after-slow", "after-slow")))
	heal()

	result := <-results
	require.Contains(t, opstest.Outcome(t, result, "after-slow"), "done")
	require.Contains(t, opstest.Outcome(t, result, "broken"), "failed: cannot pull app:missing (not found)")
	require.Contains(t, opstest.Outcome(t, result, "after-broken"), "blocked: blocked by broken")
	log, err := os.ReadFile(result.LogFile)
	require.NoError(t, err)
	require.Contains(t, string(log), "cannot pull app:missing")
}

func background(ctx context.Context, u *opstest.User, intent ops.Intent) <-chan *ops.Result {
	results := make(chan *ops.Result, 1)
	go func() {
		result, err := u.Try(ctx, intent)
		if err != nil {
			result = &ops.Result{Problems: problem.From(err)}
		}
		results <- result
	}()
	return results
}

func TestAnInterruptStopsCleanlyAndTheNextRunFinishes(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("halt", "1.0.0", files{"app.yaml": opstest.App("", "halt", "app:1", "")})
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("halt")})
	ctx, interrupt := context.WithCancel(t.Context())
	results := background(ctx, u, u.Config("releases: [{name: halt, chart: ./halt}]"))
	opstest.Eventually(t, "the wait", func() bool { return u.Said("Deployment halt") })
	interrupt()

	result := <-results
	require.True(t, result.Interrupted)
	require.Contains(t, opstest.Outcome(t, result, "halt"), "stopped: stopped at: Deployment halt")
	require.Regexp(t, `failed.*Interrupted`, u.Helm("history", "halt", "-n", "halt"))
	require.Nil(t, u.Status().Lock)

	heal()
	u.Do(u.Again())
	u.RequireSettled()
}

func TestHooksRunInOrderWithTheStacksTransform(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("hooked", "1.0.0", files{"all.yaml": hook("pre-install", "before", "job:1") + opstest.App("", "hooked", "app:1", "") +
		hook("post-install", "after", "job:1") + hook("pre-upgrade", "upgrading", "job:1")})
	u.Sandbox.ResetRequests()
	u.Do(u.Config("imageRegistry: registry.example.com\nreleases: [{name: hooked, chart: ./hooked}]"))

	order := slices.DeleteFunc(u.Writes(), func(w string) bool { return !strings.Contains(w, "/apis/batch") && !strings.Contains(w, "/apis/apps") })
	jobs := "/apis/batch/v1/namespaces/hooked/jobs"
	require.Equal(t, []string{
		"POST " + jobs,
		"DELETE " + jobs + "/before",
		"POST /apis/apps/v1/namespaces/hooked/deployments",
		"POST " + jobs,
		"DELETE " + jobs + "/after",
	}, order)
	require.Contains(t, u.Helm("get", "hooks", "hooked", "-n", "hooked"), "image: registry.example.com/library/job:1")
	require.True(t, u.Said("hooked log before-"), "the hook's log was not shown")
}

func TestCRDsGoFirstAndNeverBack(t *testing.T) {
	u := opstest.Shared(t)
	widget := "{apiVersion: first.test/v1, kind: Widget, metadata: {name: w}, spec: {size: 1, colour: red}}"
	u.Chart("operator", "1.0.0", files{"crds/widget.yaml": crd("first.test", "")})
	u.Chart("user", "1.0.0", files{"w.yaml": `{{ if .Capabilities.APIVersions.Has "first.test/v1/Widget" }}` + widget + "{{ end }}"})
	config := "releases: [{name: operator, chart: ./operator}, {name: user, chart: ./user, needs: [operator]}]"
	u.Do(u.Config(config))
	ref := object.Ref{APIVersion: "first.test/v1", Kind: "Widget", Namespace: "user", Name: "w"}
	require.NotNil(t, u.Get(ref))
	u.RequireSettled() // although the schema prunes the colour

	u.Chart("operator", "2.0.0", files{"crds/widget.yaml": crd("first.test", "colour: {type: string}")})
	u.Do(u.Again())
	opstest.Eventually(t, "the new schema", func() bool { return u.Plan(u.Again()).Writes() })
	u.Do(u.Again())
	require.Equal(t, "red", object.Text(u.Get(ref).Object, "spec", "colour"))

	u.Chart("operator", "1.0.0", files{"crds/widget.yaml": crd("first.test", "")})
	require.Contains(t, u.Refusal(u.Again()), "1.0.0 is older than the installed 2.0.0")
	u.Do(u.Again(ops.Flags{AllowDowngrade: true}))
	require.Contains(t, object.YAML(u.Get(object.CRD("widgets.first.test")).Object), "colour")
	u.RequireSettled()
}

func TestPlanningReportsEveryProblemAtOnce(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("plain", "1.0.0", files{"app.yaml": opstest.App("", "plain", "app:1", ""), "values.yaml": "replicas: 1\n"})
	u.Chart("custom", "1.0.0", files{"w.yaml": "{apiVersion: nowhere.test/v1, kind: Widget, metadata: {name: w}}"})
	u.Chart("typed", "1.0.0", files{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {port: 80}}"})
	u.Chart("future", "1.0.0\nkubeVersion: '>=1.99'", nil)
	u.Chart("failing", "1.0.0", files{"f.yaml": `{{ required "set the password" .Values.password }}`})
	refusal := u.Refusal(u.Config(`
releases:
  - name: patched
    chart: ./plain
    patches:
      - {target: {kind: Deployment, name: plane}, patch: "[{op: add, path: /spec/paused, value: true}]"}
  - {name: custom, chart: ./custom}
  - {name: typed, chart: ./typed}
  - {name: future, chart: ./future}
  - {name: failing, chart: ./failing}
`))
	for _, want := range []string{
		"meshup.yaml:6: patch: matches no object\n  next: correct its target; this component's Deployment objects are: plain",
		"meshup.yaml:7: custom: renders a Widget (nowhere.test/v1), a kind that the cluster does not serve",
		"meshup.yaml:8: ConfigMap typed/c: is not a valid ConfigMap",
		"meshup.yaml:9: future: chart future 1.0.0 needs Kubernetes >=1.99",
		"set the password",
	} {
		require.Contains(t, refusal, want)
	}
	require.Contains(t, u.Refusal(u.Config("releases:\n- {name: a, chart: ./plain, needs: [b]}\n- {name: b, chart: ./plain, needs: [a]}")),
		"meshup.yaml:3: a: needs form a cycle: a → b → a")

	warnings := u.Plan(u.Config("releases: [{name: plain, chart: ./plain, values: {replicsa: 2}}]")).Plan.AllProblems()
	require.Contains(t, warnings.Report(), "warning: "+u.Options.File+`:2: value replicsa: chart plain 1.0.0 does not know this key`)
	require.Contains(t, warnings.Report(), `did you mean "replicas"?`)
}

func TestValuesAreLayeredInOrder(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("layers", "1.0.0", files{
		"values.yaml": "a: chart\nb: chart\nc: chart\nd: chart\ne: chart\nf: chart\ngone: chart\n",
		"c.yaml":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {all: {{ toJson .Values | quote }} }}",
	})
	opstest.Write(t, u.Dir, "more/values.yaml", "b: file\nc: file\nd: file\ne: file\nf: file\n")
	t.Setenv("LAYERS_SECRET", "{{ not, a: template }}")
	change := u.Plan(u.Config(`
releases:
  - name: layers
    chart: ./layers
    valuesFiles: [more/values.yaml]
    values: {c: values, d: values, e: values, f: values, gone: null}
    set: ["d=4,e=set"]
    setString: [e=5]
    secretValues: {f: {env: LAYERS_SECRET}}
`))
	require.JSONEq(t, `{"a":"chart","b":"file","c":"values","d":4,"e":"5","f":"{{ not, a: template }}"}`,
		object.Text(opstest.Find(t, change.Plan, "ConfigMap", "c").Object, "data", "all"))
	require.Equal(t, []values.Line{
		{Text: "b: file", Origin: "more/values.yaml"}, {Text: "c: values", Origin: "releases[0].values"}, {Text: "d: 4", Origin: "releases[0].set"},
		{Text: `e: "5"`, Origin: "releases[0].setString"}, {Text: "f: (secret)", Origin: "environment variable LAYERS_SECRET"},
		{Text: "gone: null", Origin: "releases[0].values"},
	}, change.Plan.Step("layers").ValueLines())
}

func TestAFilePinnedToAnotherClusterIsRefused(t *testing.T) {
	u := opstest.Shared(t)
	require.Contains(t, u.Refusal(u.Config("context: prod-eu")), `meshup.yaml:2: context: this file is for "prod-eu", which the kubeconfig does not have`)
	u.Plan(u.Config("context: sandbox"))
	u.Options.Connection.Context = "staging"
	require.Contains(t, u.Refusal(u.Again()), `this file is for "sandbox", and --context names "staging"`)
}

func TestAChartThatTestsForAKindGetsItsObjectOnceTheKindIsThere(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("curious", "1.0.0", files{
		"w.yaml":      `{{ if .Capabilities.APIVersions.Has "late.test/v1" }}{apiVersion: late.test/v1, kind: Widget, metadata: {name: w}}{{ end }}`,
		"random.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {drawn: x{{ randAlpha 12 }} }}",
	})
	u.Do(u.Config("releases: [{name: curious, chart: ./curious}]"))
	drawn := u.Get(object.ConfigMap("curious", "random")).Object["data"]
	u.Create(crd("late.test", ""))
	opstest.Eventually(t, "the kind", func() bool { return u.Plan(u.Again()).Writes() })
	u.Do(u.Again())
	require.Len(t, u.List("late.test/v1", "Widget", "curious", ""), 1)
	require.Equal(t, drawn, u.Get(object.ConfigMap("curious", "random")).Object["data"])
	u.RequireSettled()
}
