//go:build linux

package run

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"edgesoak/inference"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/secret"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/supervisor"
	"edgesoak/trace"
)

// launchWatch holds each launch and load of an engine against the manifest. That describes
// only the first, and a later one may find no memory on the GPU, and run on the CPU.
type launchWatch struct {
	hider *secret.Hider
	// files are the model's, as they were before they were hashed.
	files map[string]os.FileInfo

	mu      sync.Mutex
	checked *supervisor.Instance
	changes []inference.Change // of that instance
}

func newLaunchWatch(http *inference.Server, hider *secret.Hider) *launchWatch {
	w := &launchWatch{hider: hider, files: map[string]os.FileInfo{}}
	for _, path := range http.Files() {
		if info, err := os.Stat(path); err == nil {
			w.files[path] = info
		}
	}
	return w
}

// changesOf asks once for each instance, unless again is set.
func (s *server) changesOf(ctx context.Context, instance *supervisor.Instance, again bool) []inference.Change {
	w := s.launches
	w.mu.Lock()
	defer w.mu.Unlock()
	if instance == w.checked && !again {
		return w.changes
	}
	// The manifest's facts have had their secrets hidden.
	w.changes = slices.DeleteFunc(s.http.Changes(ctx, s.identity), func(c inference.Change) bool { return w.hider.Hide(c.Is) == c.Was })
	w.checked = instance
	for path, was := range w.files {
		if is, err := os.Stat(path); err == nil && (is.Size() != was.Size() || !is.ModTime().Equal(was.ModTime())) {
			w.changes = append(w.changes, inference.Change{Fact: "file " + filepath.Base(path), Was: "the one that was hashed", Is: "a changed one"})
		}
	}
	return w.changes
}

// modelFacts are those that a product cannot choose. It may well load the model with its own context or threads.
var modelFacts = []string{"backend", "build", "model", "model_digest", "quantization", "weights_sha256"}

// checkLaunch voids the group if an engine of its is not the one in the manifest. Asking disturbs
// a server, so it is called where the group has no request open.
func (s *sender) checkLaunch(ctx context.Context, again bool) {
	for _, engine := range s.engines {
		s.checkLaunchOf(ctx, engine, again && engine == s.engine)
	}
}

func (s *sender) checkLaunchOf(ctx context.Context, engine *server, again bool) {
	instance := engine.Current()
	if !instance.Alive() || ctx.Err() != nil {
		return
	}
	var changes []string
	for _, change := range engine.changesOf(ctx, instance, again) {
		if s.group.Via == manifest.ViaServer || slices.Contains(modelFacts, change.Fact) || strings.HasPrefix(change.Fact, "file ") {
			changes = append(changes, change.String())
		}
	}
	if len(changes) == 0 {
		return
	}
	s.journal.once("setup_changed "+s.group.Name, func() {
		s.journal.announce(trace.EventVoid, s.group.Name, "setup_changed", "%s was started or loaded anew, and is not the set-up that the "+
			"manifest names and [require] checked: %s", engine.Title(), human.Some(changes, 4))
	})
}

// checkModel voids a group once another model than the plan's has answered one of its requests.
func (s *sender) checkModel(request *trace.Request) {
	if request.AnsweredAs == "" || request.Group == trace.WarmupGroup {
		return
	}
	s.journal.once("wrong_model "+s.group.Name, func() {
		if request.AnsweredAs == trace.Unknown {
			s.journal.announce(trace.EventVoid, s.group.Name, "wrong_model",
				"the server does not list the plan's model, and its replies do not say which model gave them")
		} else {
			s.journal.announce(trace.EventVoid, s.group.Name, "wrong_model", "the server answered as %q, which is not the plan's model",
				request.AnsweredAs)
		}
	})
}
