version: "2"

run:
  allow-serial-runners: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - modernize
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    gosec:
      excludes: [G304, G703] # every file path is one that the operator chose
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        engine-has-no-io:
          files: ["${base-path}/engine/**", "!$test"]
          deny:
            - {pkg: github.com/aws, desc: AWS belongs in an adapter}
            - {pkg: database/sql, desc: SQL belongs in an adapter}
            - {pkg: modernc.org/sqlite, desc: SQL belongs in an adapter}
            - {pkg: net/http, desc: HTTP belongs in an adapter}
            - {pkg: github.com/danielgtaylor/huma, desc: HTTP belongs in an adapter}
            - {pkg: github.com/coder/websocket, desc: HTTP belongs in an adapter}
        engine-has-no-adapters:
          files: ["${base-path}/engine/**", "!$test"]
          list-mode: lax
          allow: # the interfaces that adapters implement, and strict decoding
            - github.com/tarry-run/tarry/engine
            - github.com/tarry-run/tarry/internal/store
            - github.com/tarry-run/tarry/internal/queue
            - github.com/tarry-run/tarry/internal/js/pack
            - github.com/tarry-run/tarry/internal/strictjson
          deny:
            - {pkg: github.com/tarry-run/tarry, desc: "adapters import the engine, and not the reverse"}
        engine-is-on-top:
          files: ["${base-path}/engine/*/**"]
          deny:
            - {pkg: github.com/tarry-run/tarry/engine$, desc: no subpackage imports the engine}
        providers-only-in-worker:
          files: ["$all", "!$test", "!${base-path}/internal/host/equip/**"]
          deny:
            - {pkg: github.com/tarry-run/tarry/internal/provider/anthropic, desc: &providers only internal/host/equip imports a provider}
            - {pkg: github.com/tarry-run/tarry/internal/provider/bedrock, desc: *providers}
            - {pkg: github.com/tarry-run/tarry/internal/provider/openai, desc: *providers}
        model-sdks-only-in-providers:
          files: ["$all", "!$test", "!${base-path}/internal/provider/{anthropic,bedrock,openai}/**"]
          deny:
            - {pkg: github.com/anthropics, desc: &sdks only a provider imports a model SDK}
            - {pkg: github.com/openai, desc: *sdks}

  exclusions:
    presets: [common-false-positives, std-error-handling]
    rules:
      # Tests start programs, read files and seed random numbers of their own choosing.
      - {path: _test\.go|^tests/, linters: [gosec, noctx]}
