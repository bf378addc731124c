# What changes between versions of Istio, and when that matters. presets/kit/precheck describes the keys.
mesh: Istio
covers: ["1.26", "1.31"]
upstream: https://istio.io/latest/news/releases/

notes:
  - since: "1.27"
    effect: sidecars become init containers, so whatever looks for istio-proxy among a pod's containers misses it
    next: have these look at initContainers too, or set ENABLE_NATIVE_SIDECARS=false in istiod's env
    unless: [ENABLE_NATIVE_SIDECARS, compatibilityVersion]
    objects:
      - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, has: istio-proxy, lacks: initContainers}
      - {apiVersion: kyverno.io/v1, kind: ClusterPolicy, has: istio-proxy, lacks: initContainers}
      - {apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate, has: istio-proxy, lacks: initContainers}

  - since: "1.28"
    check: inference-pools
    effect: the alpha InferencePool is no longer read, so routes to these lose their backend
    next: rewrite them as inference.networking.k8s.io/v1
    objects:
      - {apiVersion: inference.networking.x-k8s.io/v1alpha2, kind: InferencePool}

  - since: "1.28"
    effect: "a ztunnel from before it rejects a ServiceEntry with resolution NONE, and a new one then skips its waypoint"
    next: change none of these until the promotion has upgraded ztunnel
    requires: ambient
    objects:
      - {apiVersion: networking.istio.io/v1, kind: ServiceEntry, lacks: '"resolution":"(STATIC|DNS|DYNAMIC)'}

  - since: "1.28"
    effect: the settings for rotating a proxy's metrics are gone, so its stale series are never dropped
    next: use the annotation sidecar.istio.io/statsEvictionInterval instead
    settings: [METRIC_ROTATION_INTERVAL, METRIC_GRACEFUL_DELETION_INTERVAL]
    annotations: [METRIC_ROTATION_INTERVAL, METRIC_GRACEFUL_DELETION_INTERVAL]

  - since: "1.28"
    effect: mirrored requests no longer have -shadow after their host, so a mirror cannot tell them from real ones by that
    next: if one relies on it, set DISABLE_SHADOW_HOST_SUFFIX=false in istiod's env
    unless: [DISABLE_SHADOW_HOST_SUFFIX]
    objects:
      - {apiVersion: networking.istio.io/v1, kind: VirtualService, has: '"mirrors?":'}

  - since: "1.28.4"
    effect: istiod refuses most debug requests from other namespaces, so Kiali there loses its view of the proxies
    next: name Kiali's namespace in DEBUG_ENDPOINT_AUTH_ALLOWED_NAMESPACES, in istiod's env
    unless: [DEBUG_ENDPOINT_AUTH_ALLOWED_NAMESPACES, ENABLE_DEBUG_ENDPOINT_AUTH]
    finding: kiali-elsewhere

  - since: "1.29"
    effect: the annotation sidecar.istio.io/statsCompression is ignored, and metrics are compressed for any scraper that asks
    next: remove it; statsCompression in the proxy config takes its place
    annotations: [sidecar.istio.io/statsCompression]

  - since: "1.29"
    effect: proxies no longer track what remains of a circuit breaker, so rules on those gauges go quiet
    next: rewrite them, or set DISABLE_TRACK_REMAINING_CB_METRICS=false in istiod's env
    unless: [DISABLE_TRACK_REMAINING_CB_METRICS]
    objects:
      - {apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule, has: 'circuit_breakers_\w*remaining'}

  - since: "1.29"
    effect: the CNI agent rewrites the rules of running ambient pods when it starts, which also turns on DNS capture for them
    next: to keep their rules as they are, set ambient.reconcileIptablesOnStartup=false in the values of istio.cni
    unless: [reconcileIptablesOnStartup]
    finding: ambient

  - since: "1.29"
    check: dry-run-policies
    effect: istiod sends dry-run policies to ztunnel, and the one that runs until the promotion would enforce them
    next: leave AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY unset until the upgrade is finished
    requires: ambient
    onlyWith: AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY
    objects:
      - {apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, has: '"istio.io/dry-run":"true"'}

  - since: "1.30"
    effect: of several ServiceEntries for a route's destination, a sidecar may now take the oldest, where it took the first by namespace
    next: keep one entry for each host, or limit them with exportTo; or set PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE=false in istiod's env
    unless: [PILOT_SIDECAR_PICK_BEST_SERVICE_NAMESPACE, compatibilityVersion]
    finding: contested-hosts

  - since: "1.30"
    check: excluded-namespaces
    effect: ambient pods in a namespace that the CNI agent excludes leave the mesh, and its policies stop applying to them
    next: take their namespace out of the value excludeNamespaces of istio.cni, and apply that first
    requires: ambient
    finding: excluded-ambient-pods

  - since: "1.31"
    effect: the switch for a gateway's upstream span is gone, and gateways always make that span
    next: remove it
    settings: [PILOT_SPAWN_UPSTREAM_SPAN_FOR_GATEWAY]

# istiod ignores a kind whose CRD is from a bundle outside these bounds. Of a kind's lines, the last that a version has reached counts.
gatewayAPI:
  - {kind: GRPCRoute, since: "1.22", oldest: 1.1.0}
  - {kind: BackendTLSPolicy, since: "1.28", oldest: 1.4.0}
  - {kind: TLSRoute, since: "1.27.9", newest: 1.4.0}
  - {kind: TLSRoute, since: "1.28.0"}
  - {kind: TLSRoute, since: "1.28.6", newest: 1.4.0}
  - {kind: TLSRoute, since: "1.28.7", newest: 1.4.1}
  - {kind: TLSRoute, since: "1.29.0"}
  - {kind: TLSRoute, since: "1.29.2", newest: 1.4.0}
  - {kind: TLSRoute, since: "1.29.3", newest: 1.4.1}
  - {kind: TLSRoute, since: "1.30", oldest: 1.5.0}
  - {kind: TCPRoute, since: "1.31", oldest: 1.6.0}
