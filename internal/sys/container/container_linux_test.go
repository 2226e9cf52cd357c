package container

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARunIsMadeFitForATest(t *testing.T) {
	const ours = "run --pull=never --rm --label=edgesoak.launch=L "
	for _, c := range [][2]string{
		{"docker run -it --rm --runtime nvidia --network host vllm:1 serve -t 4 -d",
			"docker " + ours + "--runtime nvidia --network host vllm:1 serve -t 4 -d"},
		{"sudo -n /usr/bin/podman --root /r container run -dp 1:2 --tty img -i",
			"sudo -n /usr/bin/podman --root /r " + ours + "-p 1:2 img -i"},
		{"docker run -e A=1 -itP -v/a:/b --privileged -eB=2 --name -t --detach img",
			"docker " + ours + "-e A=1 -P -v/a:/b --privileged -eB=2 --name -t img"},
		{"docker run --pull never --restart=no img --pull always",
			"docker " + ours + "--pull never --restart=no img --pull always"},
		{"docker compose -f llm.yml up llm", "docker compose -f llm.yml up --pull=never llm"},
		{"docker exec -it dev llama-server", "docker exec -it dev llama-server"},
		{"./start.sh run -d", "./start.sh run -d"},
		{"docker run --pull always img", "never pulls"},
		{"podman run --restart=unless-stopped img", "counts each exit"},
	} {
		command, want := c[0], c[1]
		prepared, runtime, err := Prepare(strings.Fields(command), "L")
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && strings.Join(prepared, " ") != want {
			t.Errorf("%s\n got %q, %v\nwant %s", command, prepared, err, want)
		}
		if before, _, isRun := strings.Cut(want, " "+ours); isRun && strings.Join(runtime, " ") != before {
			t.Errorf("%s: the runtime is %q", command, runtime)
		}
	}
}

func TestAContainerIsToldByItsGroup(t *testing.T) {
	id := strings.Repeat("3f", 32)
	for cgroups, want := range map[string]Group{
		"0::/system.slice/docker-" + id + ".scope":                      {"docker", id},
		"11:memory:/docker/" + id + "\n0::/system.slice/docker.service": {"docker", id},
		"0::/machine.slice/libpod-" + id + ".scope/container":           {"podman", id},
		"0::/machine.slice/libpod-conmon-" + id + ".scope":              {},
		"0::/system.slice/docker.service":                               {},
	} {
		if got := parseGroup(cgroups); got != want {
			t.Errorf("%s: %+v", cgroups, got)
		}
	}
}

// Podman gives an image's id without its prefix.
const inspection = `[{"Id": "c1", "Image": "ab", "Args": ["--port", "8000"], "State": {"Pid": 7},
	"Config": {"Env": ["A=1"], "Labels": {"edgesoak.launch": "L"}},
	"HostConfig": {"Memory": 4096, "AutoRemove": true, "PortBindings": {"8000/tcp": [{"HostPort": "41000"}], "53/udp": [{"HostPort": "53"}]}},
	"NetworkSettings": {"Ports": {"9000/tcp": [{"HostPort": "32768"}], "9100/tcp": null,
		"9200/tcp": [{"HostIp": "192.0.2.7", "HostPort": "9200"}]}}}]`

func TestAnInspectionIsRead(t *testing.T) {
	want := []Container{{
		ID: "c1", Image: "sha256:ab", PID: 7, MemoryLimit: 4096, Ports: map[int]int{41000: 8000, 32768: 9000}, AutoRemove: true,
		Label: "L", Words: []string{"--port", "8000", "A=1"},
	}}
	if diff := cmp.Diff(want, parseInspection([]byte(inspection))); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyADeadOwnersClaimIsTakenUp(t *testing.T) {
	defer func(usual string) { claimFolder = usual }(claimFolder)
	claimFolder = t.TempDir()
	release := Container{ID: "held"}.Claim()
	if err := os.WriteFile(filepath.Join(claimFolder, claimPrefix+"gone"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	ended, err := EndAbandoned(t.Context())
	if left, _ := os.ReadDir(claimFolder); err != nil || len(ended) > 0 || len(left) != 1 || left[0].Name() != claimPrefix+"held" {
		t.Errorf("ended %q, left %v: %v", ended, left, err)
	}
	release()
	if left, _ := os.ReadDir(claimFolder); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func FuzzWhatARuntimeIsToldAndSays(f *testing.F) {
	f.Add(inspection)
	f.Add("docker run -itp 1:2 - --name")
	f.Fuzz(func(t *testing.T, text string) {
		if slices.ContainsFunc(parseInspection([]byte(text)), func(c Container) bool { return c.ID == "" }) {
			t.Error("a container has no id")
		}
		prepared, runtime, err := Prepare(strings.Split(text, " "), "L")
		if err == nil && runtime != nil && !slices.Contains(prepared, "--pull=never") {
			t.Errorf("%q may pull", prepared)
		}
	})
}
