# The reference stack.
apiVersion: meshup/v1
domain: example.com
istio:
  revisions: [{name: 1-30, version: 1.30.3, role: stable}]
  cni: {}
  gateway: {}
addons:
  certManager: {version: v1.21.1}
  prometheus: {version: 88.5.3}
  kiali: {version: 2.29.0}
  jaeger: {version: 4.11.1}
  knative: {version: v1.23.0}
  fission: {version: 1.27.0}
  agones: {version: 1.60.0}
