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
            - {pkg: meshup/presets/mesh, desc: go through presets/ops}
            - {pkg: meshup/presets/addon/, desc: go through presets/ops}
        presets-stand-alone:
          files: ["**/presets/mesh/**", "**/presets/addon/**", "**/presets/kit/**", "**/presets/spec/**", "!$test"]
          list-mode: lax
          allow: [meshup/presets/mesh/istio/]
          deny:
            - {pkg: meshup/presets/mesh, desc: presets meet in spec.Offers}
            - {pkg: meshup/presets/addon/, desc: presets meet in spec.Offers}
            - {pkg: meshup/presets/config, desc: a preset is given its own block}
            - {pkg: meshup/presets/ops, desc: a preset calls nothing above it}
        istio-keeps-its-sub-packages:
          files: ["**/presets/**", "!**/presets/mesh/istio/*.go", "!**/presets/mesh/istio/**", "!$test"]
          deny:
            - {pkg: meshup/presets/mesh/istio/, desc: a preset's sub-packages are its own}
        screens-stand-alone:
          files: ["**/tui/screen/**", "**/tui/widget/**", "!$test"]
          deny:
            - {pkg: meshup/tui/screen, desc: screens meet in widget/nav}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
