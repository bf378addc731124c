# Knative Serving and Fission, with no mesh
apiVersion: meshup/v1
addons:
  knative: {}
  fission: {}
