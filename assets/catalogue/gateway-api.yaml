gateway-api:
  manifest: https://github.com/kubernetes-sigs/gateway-api/releases/download/{version}/standard-install.yaml
  tested: [v1.5.1, v1.2.1]
