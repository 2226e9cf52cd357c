version: "2"

run:
  allow-parallel-runners: true
  # The real-component suites and benchmarks are linted too.
  build-tags: [llama, ardana, vm, ssh, browser, dist, bench]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        trace:
          files: ["${config-path}/trace/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/alarm, edgesoak/internal/atomicfile]
        board:
          files: ["${config-path}/board/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/sysfs]
        sensors:
          files: ["${config-path}/sensors/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/sensors, edgesoak/internal/alarm, edgesoak/internal/sysfs, edgesoak/internal/procfs]
        power:
          files: ["${config-path}/power/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/board, edgesoak/power, edgesoak/internal/alarm, edgesoak/internal/sysfs]
        inference:
          files: ["${config-path}/inference/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/inference, edgesoak/internal/child, edgesoak/internal/filehash, edgesoak/internal/gguf, edgesoak/internal/systemone]
        leaves:
          files: ["${config-path}/internal/{summary,alarm,plain,sysfs,textfile,child,atomicfile,gguf,systemone}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
        load:
          files: ["${config-path}/internal/load/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/internal/alarm]
        analysis:
          files: ["${config-path}/internal/{analysis,energy,steady,manifest}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/summary, edgesoak/internal/manifest, edgesoak/internal/energy, edgesoak/internal/steady, edgesoak/internal/derived, edgesoak/internal/syncmark]
        plan:
          files: ["${config-path}/internal/plan/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/power, edgesoak/inference, edgesoak/internal/summary, edgesoak/internal/manifest, edgesoak/internal/textfile, edgesoak/internal/plain, edgesoak/internal/child, edgesoak/internal/systemone]
        headless:
          files: ["${config-path}/internal/{headless,remote}/**", "!$test"]
          list-mode: lax
          deny: [{pkg: edgesoak/, desc: "imports run one way: see docs/architecture.md"}]
          allow: [edgesoak/trace, edgesoak/internal/atomicfile, edgesoak/internal/child, edgesoak/internal/plain]
        readers:
          files: ["${config-path}/internal/{report,compare,importer,layout,verify}/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: edgesoak/internal/run, desc: what reads a run touches no device}
            - {pkg: edgesoak/internal/plan, desc: what reads a run touches no device}
            - {pkg: edgesoak/inference, desc: what reads a run touches no device}
            - {pkg: edgesoak/power, desc: what reads a run touches no device}
            - {pkg: edgesoak/sensors, desc: what reads a run touches no device}
        simulators:
          files: [$all, "!$test", "!${config-path}/cmd/**", "!${config-path}/internal/{sim,realtest}/**"]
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
