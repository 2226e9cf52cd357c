package runs

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"edgesoak/internal/e2e/rig"
)

// eachStored visits every file and folder under runs, with a file's content unpacked.
func (b bench) eachStored(visit func(path string, mode fs.FileMode, content []byte)) {
	b.Helper()
	root := filepath.Join(b.dir, "runs")
	rig.Must(b, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		var content []byte
		if err == nil && !info.IsDir() {
			content, err = os.ReadFile(path)
		}
		if err == nil && strings.HasSuffix(path, ".zst") {
			content, err = zstd.DecodeTo(nil, content)
		}
		if err == nil && path != root {
			visit(path, info.Mode().Perm(), content)
		}
		return err
	}))
}

func (b bench) wantNoSecret(printed string) {
	b.Helper()
	b.eachStored(func(path string, _ fs.FileMode, content []byte) {
		if bytes.Contains(content, []byte("SECRET")) {
			b.Errorf("%s holds a secret", path)
		}
	})
	if strings.Contains(printed, "SECRET") {
		b.Errorf("a secret was printed:\n%s", printed)
	}
}

func TestAKeyThatTheServerQuotesIsNotRecorded(t *testing.T) {
	b := newBench(t)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch key := r.Header.Get("Authorization"); {
		case r.URL.Path != "/v1/chat/completions":
			http.NotFound(w, r)
		case requests.Add(1) > 4: // the message is cut in the middle of the second key
			http.Error(w, "too many for "+key+strings.Repeat(".", 335)+key, http.StatusTooManyRequests)
		default:
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q},\"finish_reason\":\"stop\"}]}\n\n", key)
		}
	}))
	defer server.Close()
	b.write("plan.toml", "[engine]\nkind = 'openai'\nurl = '"+server.URL+"'\napi_key_env = 'PASS'\n[workload]\nprompts = 'prompts.jsonl'\n"+
		"[idle]\nduration = '0s'\n[[group]]\nname = 'B'\nclasses = ['short']\nrequests = 6\n"+
		"[[criterion]]\ngroup = 'B'\nmetric = 'failure_rate'\nmax = 0\n")
	env := append(b.env(), "PASS=sk-SECRET-0123456789abcdef")
	rejected := rig.Run(b, b.dir, env, binary, "run", "plan.toml").Want(1, "[hidden]")
	probeFailed := rig.Run(b, b.dir, env, binary, "run", "plan.toml").Want(4, "[hidden]")
	b.wantNoSecret(rejected.Stdout + rejected.Stderr + probeFailed.Stdout + probeFailed.Stderr)
	b.eachStored(func(path string, mode fs.FileMode, _ []byte) {
		if mode&0o044 != 0o044 {
			t.Errorf("%s has the mode %o, although its plan is open to all", path, mode)
		}
	})
}

func TestASearchStoresNoSecretAndItsWinnerStillRuns(t *testing.T) {
	b := newBench(t)
	b.write("server", "#!/bin/sh\nenv\necho \"$OPENAI_KEY $VOICE\" >>given\nexec '"+binary+"' sim llama-server \"$@\"\n")
	b.write("notify", "#!/bin/sh\necho \"$1\" | tee -a told\nexit 1\n")
	b.write("site.toml",
		"[engine]\nenv = { OPENAI_KEY = 'SECRET-of-the-site' }\n[live]\non_end = ['./notify', 'https://example.org/SECRET']\n")
	b.write("plan.toml", base()+shortestAnswer+
		"env.VOICE = ['SECRET-voice-1', 'SECRET-voice-2']\n")
	rig.Must(t, os.Chmod(filepath.Join(b.dir, "prompts.jsonl"), 0o600))

	searched := b.edgesoak("search", "plan.toml", "--site", "site.toml").Want(0)
	dir := searched.LastLine()
	b.edgesoak("verify", dir).Want(0)
	for _, name := range []string{"given", "told"} {
		rig.Must(t, os.Remove(filepath.Join(b.dir, name)))
	}
	again := b.edgesoak("run", "plan.toml", "--site", filepath.Join(dir, "best.site.toml")).Want(0)
	for name, want := range map[string]string{"given": "SECRET-of-the-site SECRET-voice-", "told": "https://example.org/SECRET"} {
		if got, _ := os.ReadFile(filepath.Join(b.dir, name)); !bytes.Contains(got, []byte(want)) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}

	b.wantNoSecret(searched.Stdout + searched.Stderr + again.Stdout + again.Stderr)
	setUps := map[string]bool{}
	b.eachStored(func(path string, mode fs.FileMode, _ []byte) {
		if mode&0o077 != 0 {
			t.Errorf("%s has the mode %o, although the prompts are private", path, mode)
		}
		if folder, name := filepath.Split(strings.TrimPrefix(path, b.dir)); name == "manifest.json" {
			setUps[b.read(folder, "").manifest.ConfigID] = true
		}
	})
	if len(setUps) < 2 {
		t.Errorf("the two values give the set-ups %v", setUps)
	}
}
