fission:
  repo: https://fission.github.io/fission-charts
  chart: fission-all
  namespace: fission
  tested: [1.27.0, 1.26.0, v1.20.5]
fission-crds:
  manifest: https://raw.githubusercontent.com/fission/fission/{version}/crds/v1/kustomization.yaml
  tested: [v1.27.0, v1.26.0, v1.20.5]
