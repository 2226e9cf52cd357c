version: "2"

run:
  allow-parallel-runners: true
  # The real-component suites and benchmarks are linted too.
  build-tags: [llama, ardana, vm, ssh, browser, dist, bench, engines, rack, answers, speech, endurance]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        sys:
          files: ["${config-path}/internal/sys/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/sys/]
        trace:
          files: ["${config-path}/trace/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/sys/]
        board:
          files: ["${config-path}/board/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/internal/sys/]
        sensors:
          files: ["${config-path}/sensors/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/sensors, edgesoak/internal/record/event, edgesoak/internal/sys/]
        power:
          files: ["${config-path}/power/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/power, edgesoak/internal/record/event, edgesoak/internal/sys/]
        inference:
          files: ["${config-path}/inference/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/inference, edgesoak/internal/sys/, edgesoak/internal/format/]
        format:
          files: ["${config-path}/internal/format/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/format/]
        record:
          files: ["${config-path}/internal/record/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/sys/fileio, edgesoak/internal/format/, edgesoak/internal/record/]
        analysis:
          files: ["${config-path}/internal/analysis/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/sys/fileio, edgesoak/internal/sys/procfs, edgesoak/internal/format/, edgesoak/internal/record/, edgesoak/internal/analysis/]
        report:
          files: ["${config-path}/internal/report/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/sys/, edgesoak/internal/format/, edgesoak/internal/record/, edgesoak/internal/analysis, edgesoak/internal/report]
        plan:
          files: ["${config-path}/internal/plan/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: edgesoak/internal/report, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: edgesoak/internal/run, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: edgesoak/internal/search, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: edgesoak/internal/ops, desc: "imports run one way: see docs/architecture.md"}
        run:
          files: ["${config-path}/internal/run/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: edgesoak/internal/search, desc: "imports run one way: see docs/architecture.md"}
            - {pkg: edgesoak/internal/ops, desc: "imports run one way: see docs/architecture.md"}
        search:
          files: ["${config-path}/internal/search/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: edgesoak/internal/ops, desc: "imports run one way: see docs/architecture.md"}
        readers:
          files: ["${config-path}/internal/ops/{powerlog,verify}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: edgesoak/internal/run, desc: what reads a run touches no device}
            - {pkg: edgesoak/internal/plan, desc: what reads a run touches no device}
            - {pkg: edgesoak/inference, desc: what reads a run touches no device}
            - {pkg: edgesoak/power, desc: what reads a run touches no device}
            - {pkg: edgesoak/sensors, desc: what reads a run touches no device}
        simulators:
          files: [$all, "!$test", "!${config-path}/cmd/**", "!${config-path}/internal/{sim,e2e}/**"]
          list-mode: lax
          deny: [{pkg: edgesoak/internal/sim, desc: only cmd and tests may simulate}]
    lll: {line-length: 140, tab-width: 1}
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
