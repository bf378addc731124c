prometheus:
  repo: https://prometheus-community.github.io/helm-charts
  chart: kube-prometheus-stack
  namespace: monitoring
  tested: [88.5.3, 55.5.0]
