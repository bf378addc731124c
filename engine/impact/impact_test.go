package impact

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/text"
)

func parse(t *testing.T, manifest string) object.Object {
	if manifest == "" {
		return nil
	}
	objects, err := object.Parse([]byte(manifest))
	require.NoError(t, err)
	return objects[0]
}

func workload(kind, replicas, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {%s template: {spec: {containers: [
  {name: app, image: %q, resources: {requests: {cpu: 250m, memory: 512Mi}}}]}}}}`, kind, replicas, image)
}

func service(kind string) string {
	return "{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {type: " + kind + ", ports: [{port: 443}]}}"
}

func pods(count int64) Cost { return Cost{}.Plus(Cost{1, 250, 512 << 20}, count) }

func TestOf(t *testing.T) {
	for name, c := range map[string]struct {
		op           plan.Op
		live, wanted string
		want         Impact
	}{
		"a new Deployment":  {plan.Create, "", workload("Deployment", "replicas: 2,", "web:1"), Impact{Added: pods(2), NewImages: []string{"web:1"}}},
		"a pod on any node": {plan.Create, "", workload("DaemonSet", "", "auto"), Impact{Added: pods(3)}},
		"a removal":         {plan.Delete, workload("Deployment", "replicas: 2,", "web:1"), "", Impact{Added: pods(-2)}},
		"an autoscaled upgrade": {
			plan.Update, workload("Deployment", "replicas: 9,", "web:1"), workload("Deployment", "", "web:2"), Impact{ChangedImages: []string{"web:1 → 2"}},
		},
		"a Service that opens": {
			plan.Update, service("ClusterIP"), service("LoadBalancer"), Impact{Exposed: []string{"a load balancer for shop/web, on 443"}},
		},
		"one that was open": {plan.Update, service("NodePort"), service("NodePort"), Impact{}},
	} {
		change := &plan.Change{Op: c.op, Live: parse(t, c.live), Wanted: parse(t, c.wanted), Ref: object.Ref{Namespace: "shop", Name: "web"}}
		assert.Equal(t, c.want, Of(&plan.Plan{Masker: &text.Masker{}, Steps: []*plan.Step{{Changes: []*plan.Change{change}}}}, 3), name)
	}
}

func TestAnAutoscalersMinimumIsCounted(t *testing.T) {
	autoscaler := "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {minReplicas: 3, scaleTargetRef: {name: web}}}"
	cost := CostOf([]object.Object{parse(t, workload("Deployment", "", "web:1")), parse(t, autoscaler)}, 1)
	assert.Equal(t, "0.75 CPU, 1.5 GiB", cost.Requests())
}
