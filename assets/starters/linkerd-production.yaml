# Linkerd in HA, viz, cert-manager, Prometheus, Jaeger
apiVersion: meshup/v1
linkerd:
  version: 2026.6.3
  ha: true
  priorityClassName: system-cluster-critical
  cni: {}
  extensions:
    viz: {}
addons:
  certManager: {}
  prometheus:
    retention: 15d
    storage: {size: 50Gi}
  jaeger: {}
