# Knative Serving and Fission, behind Kourier, with no mesh
apiVersion: meshup/v1
addons:
  knative: {}
  fission: {}
