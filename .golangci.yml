version: "2"

run:
  allow-parallel-runners: true
  # The real-component suites and benchmarks are linted too.
  build-tags: [llama, ardana, vm, ssh, browser, dist, bench]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
