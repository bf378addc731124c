linkerd-control-plane:
  repo: &repo https://helm.linkerd.io/edge
  chart: linkerd-control-plane
  namespace: linkerd
  tested: &tested [2026.8.3, 2026.6.3, 2025.10.7, 2025.9.4]
  default: 2026.6.3 # the edge release that upstream names 2.20
  kubernetes:
    "2025.10": ["1.29", "1.34"]
    "2026.6": ["1.31", "1.35"]
    "2026.8": ["1.31", "1.35"]
linkerd-crds: {repo: *repo, chart: linkerd-crds, namespace: linkerd, tested: *tested}
linkerd-cni: {repo: *repo, chart: linkerd2-cni, namespace: linkerd-cni, tested: *tested}
linkerd-viz: {repo: *repo, chart: linkerd-viz, namespace: linkerd-viz, tested: *tested}
linkerd-multicluster: {repo: *repo, chart: linkerd-multicluster, namespace: linkerd-multicluster, tested: *tested}
linkerd-jaeger: {repo: *repo, chart: linkerd-jaeger, namespace: linkerd-jaeger, tested: [2025.9.4]}
