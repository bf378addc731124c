package ops_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestPassingErrorsAreRetried(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("bumpy", "1.0.0", files{
		"crds/widget.yaml": crd("bumpy.test", ""),
		"all.yaml": opstest.App("", "bumpy", "app:{{ .Values.tag }}", "") + hook("pre-install,pre-upgrade,pre-delete", "prepare", "job:1") +
			"\n---\n{apiVersion: bumpy.test/v1, kind: Widget, metadata: {name: w}, spec: {size: {{ .Values.tag }} }}",
	})
	var mu sync.Mutex
	random, failed := rand.New(rand.NewPCG(1, 1)), map[int]int{}
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		mu.Lock()
		defer mu.Unlock()
		statuses := []int{http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
		if r.Method == http.MethodPatch || r.Method == http.MethodPut {
			statuses = append(statuses, http.StatusConflict)
		}
		if random.IntN(4) > 0 || strings.Contains(r.Query, "watch") {
			return 0
		}
		status := statuses[random.IntN(len(statuses))]
		failed[status]++
		return status
	})
	u.Do(u.Config("releases: [{name: bumpy, chart: ./bumpy, values: {tag: 1}}]"))
	u.Do(u.Config("releases: [{name: bumpy, chart: ./bumpy, values: {tag: 2}}]"))
	assert.Equal(t, "app:2", object.Containers(u.Get(opstest.Deployment("bumpy", "bumpy")))[0]["image"])
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	u.Sandbox.Intercept(nil)
	assert.Nil(t, u.Get(opstest.Deployment("bumpy", "bumpy")))
	assert.GreaterOrEqual(t, len(failed), 3)
}

func TestASecondRunWaitsForTheLockAndSaysWhoHoldsIt(t *testing.T) {
	first := opstest.Shared(t)
	first.Chart("queue", "1.0.0", files{"app.yaml": opstest.App("", "queue", "app:1", "")})
	heal := first.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("queue")})
	holding := background(t.Context(), first, first.Config("releases: [{name: queue, chart: ./queue}]"))
	opstest.Eventually(t, "the first run's wait", func() bool { return first.Said("Deployment queue") })

	second := opstest.NewUser(t, first.Sandbox)
	waiting := background(t.Context(), second, first.Again())
	opstest.Eventually(t, "the second run's wait", func() bool { return second.Said("waiting for the lock, held by") })
	assert.True(t, second.Said(fmt.Sprintf("pid %d", os.Getpid())))
	heal()

	require.True(t, (<-holding).OK())
	assert.Contains(t, opstest.Outcome(t, <-waiting, "queue"), "unchanged", "it plans again, and finds the work done")
	assert.Len(t, first.List("v1", "Secret", "queue", "owner=helm"), 1)
}

func TestAReleaseThatHelmIsWorkingOnIsLeftToIt(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("busy", "1.0.0", files{"app.yaml": opstest.App("", "busy", "app:1", "")})
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("busy")})
	helm := u.HelmCommand("install", "busy", u.Dir+"/busy", "-n", "busy", "--create-namespace", "--wait")
	require.NoError(t, helm.Start())
	opstest.Eventually(t, "Helm's install", func() bool { return u.Get(opstest.Deployment("busy", "busy")) != nil })

	assert.Contains(t, u.Refusal(u.Config("releases: [{name: busy, chart: ./busy}]")), "is pending-install, begun")
	heal()
	require.NoError(t, helm.Wait())
	assert.True(t, u.Plan(u.Again()).Plan.Step("busy").Adopts)
}

func TestAFailedUpgradeRollsBackWhenAsked(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("brittle", "1.0.0", files{
		"app.yaml":   opstest.App("", "brittle", "app:{{ .Values.tag }}", ""),
		"extra.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: for-{{ .Values.tag }} }}",
	})
	u.Do(u.Config("releases: [{name: brittle, chart: ./brittle, values: {tag: good}}]"))

	result := u.Fail(u.Config("releases: [{name: brittle, chart: ./brittle, values: {tag: missing}}]", ops.Flags{RollbackOnFailure: true}))
	assert.Contains(t, opstest.Outcome(t, result, "brittle"), "cannot pull app:missing (not found); rolled back to revision 1")
	assert.Equal(t, "app:good", object.Containers(u.Get(opstest.Deployment("brittle", "brittle")))[0]["image"])
	assert.NotNil(t, u.Get(object.ConfigMap("brittle", "for-good")))
	assert.Nil(t, u.Get(object.ConfigMap("brittle", "for-missing")))
	assert.Regexp(t, `(?s)2\s.*failed.*3\s.*deployed.*Rollback to 1`, u.Helm("history", "brittle", "-n", "brittle"))
	stored, err := record.ReadConfig(t.Context(), u.Cluster)
	require.NoError(t, err)
	assert.Contains(t, stored.Text, "tag: good")
}

func TestAChangeToAnImmutableFieldIsFoundWhilePlanning(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("fixed", "1.0.0", files{"app.yaml": strings.ReplaceAll(opstest.App("", "fixed", "app:1", ""), "{app: fixed}", "{app: {{ .Values.app }} }")})
	u.Do(u.Config("releases: [{name: fixed, chart: ./fixed, values: {app: a}}]"))
	assert.Contains(t, u.Refusal(u.Config("releases: [{name: fixed, chart: ./fixed, values: {app: b}}]")),
		"Deployment fixed/fixed: the change is to a field that cannot be changed\n  | spec.selector: field is immutable\n  next: undo the change")

	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.size }} }}}}"
	u.Chart("fixed", "1.0.0", files{"claim.yaml": claim})
	const sized = "releases: [{name: fixed, chart: ./fixed, values: {size: %s}}]"
	u.Do(u.Config(fmt.Sprintf(sized, "2Gi")))
	assert.Contains(t, u.Refusal(u.Config(fmt.Sprintf(sized, "1Gi"))), "would lose its data")
	assert.Contains(t, u.Refusal(u.Config(fmt.Sprintf(sized, "3Gi"))), "its StorageClass does not allow volume expansion")
}

func TestDriftIsShownAndRepaired(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("drifting", "1.0.0", files{
		"crds/widget.yaml": crd("drift.test", "colour: {type: string}"),
		"all.yaml": opstest.App("", "drifting", "app:1", "") + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}" +
			"\n---\n{apiVersion: drift.test/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}",
	})
	u.Do(u.Config("releases: [{name: drifting, chart: ./drifting}]"))
	widget, app := object.Ref{APIVersion: "drift.test/v1", Kind: "Widget", Namespace: "drifting", Name: "w"}, opstest.Deployment("drifting", "drifting")

	u.Patch(widget, `{"spec": {"colour": "theirs"}}`)
	u.Patch(app, `{"spec": {"replicas": 2}, "metadata": {"annotations": {"owner": "shop"}}}`)
	u.RequireSettled() // the chart sets none of these

	u.Patch(widget, `{"spec": {"size": 9}}`)
	u.Patch(app, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:hotfix"}]`)
	u.Delete(object.ConfigMap("drifting", "settings"))
	step := u.Plan(u.Again()).Plan.Step("drifting")
	assert.Equal(t, plan.Repair, step.Action)
	var shown string
	for _, change := range step.Changes {
		shown += change.Title() + "\n" + step.Diff(change)
	}
	for _, want := range []string{
		"Widget drifting/w (drift: it was edited)",
		"-  size: 9\n+  size: 1",
		"-      - image: app:hotfix",
		"ConfigMap drifting/settings (drift: it was deleted)",
	} {
		assert.Contains(t, shown, want)
	}
	u.Do(u.Again())
	assert.Equal(t, map[string]any{"size": int64(1), "colour": "theirs"}, u.Get(widget).Object["spec"])
	assert.Equal(t, "shop", object.Annotation(u.Get(app), "owner"))
	u.RequireSettled()
}

func TestNeitherTheOldNorTheNewSecretIsEverShown(t *testing.T) {
	u := opstest.Shared(t)
	const old, fresh = "Tr0ub4dor&3-old", "b4ttery\"staple-new"
	u.Chart("leaky", "1.0.0", files{"all.yaml": `
{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {v: {{ .Values.v | default "" | b64enc | quote }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {plain: {{ .Values.v | default "" | quote }}, coded: {{ printf "user:%s" .Values.v | b64enc }} }}
---
{apiVersion: v1, kind: Service, metadata: {name: svc},
  spec: {type: {{ if .Values.bad }}{{ quote .Values.v }}{{ else }}ClusterIP{{ end }}, ports: [{port: 80}]}}` +
		strings.Replace(opstest.App("", "leaky", "app:1", ""), "name: app,", `name: app, args: [{{ .Values.v | default "none" | quote }}],`, 1)})
	var shown strings.Builder
	run := func(config string) {
		change := u.Plan(u.Config(config))
		step := change.Plan.Step("leaky")
		for _, c := range step.All() {
			fmt.Fprintln(&shown, c.Title(), step.Diff(c), step.YAML(c.Wanted))
		}
		result, err := u.Try(t.Context(), u.Again())
		require.NoError(t, err)
		document, err := json.Marshal([]any{result, u.Events(), step.ValueLines(), change.Plan.AllProblems()})
		require.NoError(t, err)
		fmt.Fprintln(&shown, result.Summary(), string(document), u.Events(), u.Helm("history", "leaky", "-n", "leaky"))
		for _, record := range slices.Concat(u.List("v1", "Secret", "meshup-system", ""), u.List("v1", "ConfigMap", "meshup-system", "")) {
			for _, value := range object.Map(record.Object, "data") {
				decoded, _ := base64.StdEncoding.DecodeString(value.(string))
				fmt.Fprintln(&shown, value, string(decoded))
			}
		}
	}
	const withSecret = "releases: [{name: leaky, chart: ./leaky, secretValues: {v: {env: LEAKY}}, values: {bad: %t}}]"
	t.Setenv("LEAKY", old)
	run(fmt.Sprintf(withSecret, false))
	t.Setenv("LEAKY", fresh)
	run(fmt.Sprintf(withSecret, true)) // the API server quotes the value that it refuses
	assert.Contains(t, shown.String(), "Unsupported value")
	run(fmt.Sprintf(withSecret, false))
	assert.Equal(t, fresh, object.Text(u.Get(object.ConfigMap("leaky", "c")).Object, "data", "plain"))
	run("releases: [{name: leaky, chart: ./leaky}]")

	for _, dir := range []string{u.Dir, u.Options.CacheDir, u.Options.LogDir} {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if info, _ := entry.Info(); err == nil && !entry.IsDir() {
				assert.Equal(t, fs.FileMode(0o600), info.Mode(), path)
				content, _ := os.ReadFile(path)
				shown.Write(content)
			}
			return err
		}))
	}
	for _, secret := range []string{old, fresh} {
		for _, form := range []string{
			secret[:7],
			secret[8:],
			base64.StdEncoding.EncodeToString([]byte(secret)),
			base64.StdEncoding.EncodeToString([]byte("user:" + secret)),
		} {
			assert.NotContains(t, shown.String(), form)
		}
	}
}

func TestASecretFileAsPeopleSaveIt(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("vault", "1.0.0", files{"c.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {v: {{ quote .Values.v }} }}"})
	const config = "releases: [{name: vault, chart: ./vault, secretValues: {v: {file: password}}}]"
	for _, saved := range []string{"hunter2", "hunter2\n", "\ufeffhunter2\r\n"} {
		opstest.Write(t, u.Dir, "password", saved)
		assert.Equal(t, "hunter2", object.Text(opstest.Find(t, u.Plan(u.Config(config)).Plan, "ConfigMap", "c").Object, "data", "v"))
	}
	opstest.Write(t, u.Dir, "password", "\n")
	assert.Contains(t, u.Refusal(u.Again()), "meshup.yaml:2: secret value v: password is empty")
}

func TestAnUpgradeByAnotherProgramIsSeen(t *testing.T) {
	u := opstest.Shared(t)
	labelled := "metadata: {labels: {helm.sh/chart: ahead-{{ .Chart.Version }} }, "
	chart := files{"app.yaml": strings.Replace(opstest.App("", "ahead", "app:1", ""), "metadata: {", labelled, 1)}
	u.Chart("ahead", "1.0.0", chart)
	u.Do(u.Config("releases: [{name: ahead, chart: ./ahead}]"))
	u.Chart("ahead", "1.1.0", chart)
	u.Helm("upgrade", "ahead", filepath.Join(u.Dir, "ahead"), "-n", "ahead")
	u.Chart("ahead", "1.0.0", chart)
	assert.Equal(t, "1.1.0", u.Status().Components[0].Version)
	assert.Contains(t, u.Refusal(u.Again()), "next: another program upgraded it: write that version in the file")
}
