kiali:
  repo: https://kiali.org/helm-charts
  chart: kiali-operator
  namespace: kiali-operator
  tested: [2.29.0, 1.77.0]
