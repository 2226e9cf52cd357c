version: "2"

run:
  allow-parallel-runners: true
  # The real-component suites and benchmarks are linted too.
  build-tags: [llama, ardana, vm, ssh, browser, dist, bench, engines, rack]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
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
          files: ["${config-path}/internal/format/**", "!${config-path}/internal/format/powerlog/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/format/]
        load:
          files: ["${config-path}/internal/run/load/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/sys/]
        analysis:
          files: ["${config-path}/internal/{analysis,record}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/analysis/, edgesoak/internal/record/, edgesoak/internal/sys/fileio, edgesoak/internal/sys/procfs]
        plan:
          files: ["${config-path}/internal/plan/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/power, edgesoak/inference, edgesoak/internal/plan/, edgesoak/internal/run/workload, edgesoak/internal/analysis/, edgesoak/internal/record/, edgesoak/internal/format/, edgesoak/internal/sys/]
        headless:
          files: ["${config-path}/internal/ops/{headless,remote}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/record/seriesfile, edgesoak/trace, edgesoak/internal/record/manifest, edgesoak/internal/format/usertext, edgesoak/internal/sys/]
        readers:
          files: ["${config-path}/internal/{report,format/powerlog,ops/verify}/**", "!$test"]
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
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
