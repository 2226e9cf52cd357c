// Package dist tests what `make dist` builds. Its tests have the build tag
// dist, and `make test-dist` runs them.
package dist
