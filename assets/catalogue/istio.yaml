istiod:
  repo: &repo https://blob.istio.io/istio-release/charts
  chart: istiod
  namespace: istio-system
  tested: &tested [1.30.3, 1.29.6, 1.28.10, 1.20.2, 1.19.4]
  kubernetes:
    "1.19": ["1.25", "1.28"]
    "1.20": ["1.25", "1.29"]
    "1.21": ["1.26", "1.29"]
    "1.22": ["1.27", "1.30"]
    "1.23": ["1.27", "1.30"]
    "1.24": ["1.28", "1.31"]
    "1.25": ["1.29", "1.32"]
    "1.26": ["1.29", "1.33"]
    "1.27": ["1.29", "1.33"]
    "1.28": ["1.30", "1.34"]
    "1.29": ["1.31", "1.35"]
    "1.30": ["1.32", "1.36"]
    "1.31": ["1.32", "1.36"]
istio-base: {repo: *repo, chart: base, keyword: istio, namespace: istio-system, tested: *tested}
istio-cni: {repo: *repo, chart: cni, keyword: istio, namespace: istio-system, tested: *tested}
istio-gateway: {repo: *repo, chart: gateway, keyword: istio, namespace: istio-ingress, tested: *tested}
ztunnel: {repo: *repo, chart: ztunnel, namespace: istio-system, tested: [1.30.3, 1.29.6, 1.28.10]}
