package main

import "runtime/debug"

// version is set by the Makefile. Any other build takes it from what Go recorded.
var version string

func init() {
	if version == "" {
		info, _ := debug.ReadBuildInfo()
		version = versionOf(info)
	}
}

// versionOf names a build as "git describe" does in a repository with no tags.
func versionOf(info *debug.BuildInfo) string {
	if info == nil {
		return "dev"
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := settings["vcs.revision"]
	if commit == "" {
		return "dev"
	}
	commit = commit[:min(len(commit), 7)]
	if settings["vcs.modified"] == "true" {
		commit += "-dirty"
	}
	return commit
}
