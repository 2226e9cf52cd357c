//go:build dist

package dist

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/e2e/rig"
)

func built(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(os.Getenv("EDGESOAK_DIST"), pattern))
	if len(found) != 1 {
		t.Fatalf("%s matches %q: run make test-dist", pattern, found)
	}
	return found[0]
}

// unpack returns the root of a package's files.
func unpack(t *testing.T, arch string) string {
	t.Helper()
	root := t.TempDir()
	rig.Run(t, root, nil, "dpkg-deb", "--extract", built(t, "edgesoak_*_"+arch+".deb"), root).Want(0)
	return root
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	dist := filepath.Dir(built(t, "SHA256SUMS"))
	checked := rig.Run(t, dist, nil, "sha256sum", "--check", "SHA256SUMS").Want(0)
	files, _ := filepath.Glob(filepath.Join(dist, "edgesoak*"))
	if len(files) == 0 {
		t.Fatal("nothing was built: run make test-dist")
	}
	for _, file := range files {
		checked.Want(0, filepath.Base(file)+": OK")
	}
}

func TestLinuxBinariesAreStatic(t *testing.T) {
	for platform, machine := range map[string]elf.Machine{"arm64": elf.EM_AARCH64, "armv7": elf.EM_ARM, "amd64": elf.EM_X86_64} {
		file, err := elf.Open(built(t, "edgesoak-linux-"+platform))
		rig.Must(t, err)
		if file.Machine != machine || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("the %s binary is for %v, or needs a loader", platform, file.Machine)
		}
		file.Close()
	}
}

func TestPackagesHoldCompletionsExamplesAndLicences(t *testing.T) {
	for _, arch := range []string{"arm64", "amd64"} {
		root := unpack(t, arch)
		rig.Run(t, root, nil, "dpkg-deb", "--field", built(t, "edgesoak_*_"+arch+".deb"), "Architecture").Want(0, arch)
		rig.Run(t, root, nil, "cmp", "usr/bin/edgesoak", built(t, "edgesoak-linux-"+arch)).Want(0)
		rig.Run(t, "../../..", nil, "diff", "-r", "docs/examples", filepath.Join(root, "usr/share/doc/edgesoak/docs/examples")).Want(0)
		rig.Run(t, root, nil, "bash", "-c", ". usr/share/bash-completion/completions/edgesoak && complete -p edgesoak").Want(0)
		rig.Run(t, root, nil, "cat", "usr/share/zsh/vendor-completions/_edgesoak", "usr/share/fish/vendor_completions.d/edgesoak.fish",
			"usr/share/doc/edgesoak/third-party-licences").Want(0, "#compdef edgesoak", "complete -c edgesoak",
			"== github.com/klauspost/compress ==")
	}
}

func TestDemoRunsInAnEmptyFolder(t *testing.T) {
	native := filepath.Join(unpack(t, runtime.GOARCH), "usr/bin/edgesoak")
	for name, edgesoak := range map[string][]string{
		"deb":   {native},
		"arm64": {"qemu-aarch64", filepath.Join(unpack(t, "arm64"), "usr/bin/edgesoak")},
		"armv7": {"qemu-arm", built(t, "edgesoak-linux-armv7")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, env := t.TempDir(), []string{"EDGESOAK_RUNTIME_DIR=" + t.TempDir(), "SUDO_USER="}
			folder := rig.Run(t, dir, env, append(edgesoak, "demo")...).Want(0, "SIMULATED").LastLine()
			// The summary that one processor wrote must follow from the files on another.
			rig.Run(t, dir, env, native, "verify", folder).Want(0, "summary.json follows from the raw files")
			var report summary.Summary
			rig.Run(t, dir, env, native, "report", folder, "--format", "json").Decode(&report)
			for _, group := range []string{"A", "B", "C", "D", "E"} {
				if g := report.Group(group); !report.Complete || g == nil || g.Success == 0 || g.Success != g.Attempts {
					t.Errorf("group %s did not run well: %s", group, rig.Run(t, dir, env, native, "report", folder).Stdout)
				}
			}
		})
	}
}
