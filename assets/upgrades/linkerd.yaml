# What changes between versions of Linkerd, and when that matters. presets/kit/precheck describes the keys.
mesh: Linkerd
covers: ["2025.10", "2026.8"]
upstream: https://github.com/linkerd/linkerd2/releases

notes:
  - since: "2025.11.3"
    effect: the init container runs from the proxy's image, so an image of its own is ignored
    next: remove these; if the proxy's image is in a registry of your own, nothing more is needed
    settings: [proxyInit.image]
    annotations: [config.linkerd.io/init-image]

  - since: "2025.11.3"
    check: pinned-proxies
    effect: the init container runs from the proxy's image, and these are pinned to one from before that, so their next pods would not start
    next: remove the pins
    finding: old-proxy-images

  - since: "2026.6.3"
    effect: the proxy becomes an init container, so whatever looks for linkerd-proxy among a pod's containers misses it
    next: have these look at initContainers too, or set the value proxy.nativeSidecar to false
    unless: [proxy.nativeSidecar]
    objects:
      - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, has: linkerd-proxy, lacks: initContainers}
      - {apiVersion: kyverno.io/v1, kind: ClusterPolicy, has: linkerd-proxy, lacks: initContainers}
      - {apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, has: linkerd-proxy, lacks: initContainers}
