jaeger:
  repo: &repo https://jaegertracing.github.io/helm-charts
  chart: jaeger
  namespace: observability
  tested: [4.11.1]
jaeger-operator: {repo: *repo, chart: jaeger-operator, namespace: observability, tested: [2.57.0, 2.49.0]}
