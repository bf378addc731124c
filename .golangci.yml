version: "2"
run:
  build-tags: [full]
formatters:
  enable: [gofmt]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert]
  settings:
    depguard:
      # Imports point down only: cmd, tui, presets, engine, assets.
      rules:
        assets:
          files: ["**/assets/**"]
          deny:
            - {pkg: meshup/, desc: assets hold no logic}
        engine:
          files: ["**/engine/**"]
          deny:
            - {pkg: meshup/presets, desc: the engine knows no mesh or add-on}
            - {pkg: meshup/tui, desc: the engine knows no terminal}
        no-terminals:
          files: ["**/engine/**", "**/presets/**"]
          deny:
            - {pkg: meshup/tui, desc: only cmd opens screens}
            - {pkg: github.com/charmbracelet/bubble, desc: terminals belong to tui}
            - {pkg: github.com/charmbracelet/huh, desc: terminals belong to tui}
            - {pkg: github.com/charmbracelet/lipgloss, desc: terminals belong to tui}
        one-helm-importer:
          files: ["$all", "!**/engine/helm/**", "!$test"]
          deny:
            - {pkg: helm.sh/helm, desc: only engine/helm imports the Helm SDK}
        screens-and-commands:
          files: ["**/tui/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: go through presets/ops}
            - {pkg: meshup/engine/helm, desc: go through presets/ops}
            - {pkg: meshup/engine/apply, desc: go through presets/ops}
            - {pkg: meshup/presets/istio, desc: go through presets/ops}
            - {pkg: meshup/presets/linkerd, desc: go through presets/ops}
        spec-is-a-leaf:
          files: ["**/presets/spec/**"]
          deny:
            - {pkg: meshup/presets, desc: spec is a leaf}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
