package main

import (
	"runtime/debug"
	"testing"
)

func TestAPlainGoBuildIsNamedByItsCommit(t *testing.T) {
	revision := debug.BuildSetting{Key: "vcs.revision", Value: "ce3786412345678901234567890123456789abcd"}
	for want, settings := range map[string][]debug.BuildSetting{
		"dev":           nil,
		"ce37864":       {revision, {Key: "vcs.modified", Value: "false"}},
		"ce37864-dirty": {revision, {Key: "vcs.modified", Value: "true"}},
	} {
		if got := versionOf(&debug.BuildInfo{Settings: settings}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
