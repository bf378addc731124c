# Istio with sidecars and an ingress gateway
apiVersion: meshup/v1
istio:
  revisions:
    - version: 1.30.3
  gateway: {}
