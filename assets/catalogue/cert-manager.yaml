cert-manager:
  repo: https://charts.jetstack.io
  chart: cert-manager
  namespace: cert-manager
  tested: [v1.21.1, v1.20.3, v1.13.3]
