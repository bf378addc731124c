# Istio, CNI, cert-manager, Prometheus, Kiali, Jaeger
apiVersion: meshup/v1
istio:
  revisions:
    - version: 1.30.3
  cni: {}
  gateway: {}
addons:
  certManager: {}
  prometheus:
    retention: 15d
    storage: {size: 50Gi}
  jaeger: {}
  kiali: {}
