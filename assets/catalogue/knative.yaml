knative:
  repo: https://knative.github.io/operator
  chart: knative-operator
  namespace: knative-operator
  tested: [v1.23.0, v1.22.3]
