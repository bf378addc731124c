# Istio with strict mTLS, three gateways and monitoring
apiVersion: meshup/v1
istio:
  revisions:
    - version: 1.30.3
  # To sign with your own CA, add this before the first apply:
  # ca: {rootFile: root.pem, certFile: ca.pem, keyFile: ca-key.pem}
  mtls: strict
  accessLogs: json
  tracing: {sampling: 1}
  cni: {}
  gateway: {}
  extraGateways:
    - {name: internal, kind: internal}
    - {name: egress, kind: egress}
addons:
  certManager: {}
  prometheus:
    retention: 15d
    storage: {size: 50Gi}
  jaeger: {}
  kiali: {}
