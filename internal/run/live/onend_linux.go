package live

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/plan"
	"edgesoak/internal/sys/child"
)

// Ending is what on_end is told.
type Ending struct {
	Verdict  string
	Folder   string // empty if the set-up failed before there was one
	ExitCode int
}

func onEndSpec(settings plan.Live, user *child.User) child.Spec {
	return child.Spec{Command: settings.OnEnd, Dir: settings.OnEndDir, User: user}
}

// CheckOnEnd reports a program or folder that cannot be found, while somebody is still there to mend it.
func CheckOnEnd(settings plan.Live, user *child.User) error {
	if len(settings.OnEnd) == 0 {
		return nil
	}
	if _, err := os.Stat(settings.OnEndDir); err != nil {
		return fmt.Errorf("live.on_end will not run: %w; mend live.on_end_dir", err)
	}
	if _, err := onEndSpec(settings, user).LookPath(); err != nil {
		return fmt.Errorf("live.on_end will not run: %w", err)
	}
	return nil
}

// OnEnd runs the plan's on_end, if it has one. Its error is only for the user to read.
func OnEnd(settings plan.Live, user *child.User, ending Ending) error {
	if len(settings.OnEnd) == 0 {
		return nil
	}
	if absolute, err := filepath.Abs(ending.Folder); err == nil && ending.Folder != "" {
		ending.Folder = absolute
	}
	var output child.Tail
	spec := onEndSpec(settings, user)
	spec.Stdout, spec.Stderr = &output, &output
	spec.Env = []string{
		"EDGESOAK_VERDICT=" + ending.Verdict, "EDGESOAK_RUN_DIR=" + ending.Folder, "EDGESOAK_EXIT_CODE=" + strconv.Itoa(ending.ExitCode),
	}
	ctx, cancel := context.WithTimeout(context.Background(), settings.OnEndTimeout)
	defer cancel()
	_, err := child.Run(ctx, spec, 0)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("live.on_end was stopped after %v; raise live.on_end_timeout if it needs longer", settings.OnEndTimeout)
	}
	// A program such as curl quotes the URL that it could not reach.
	var hider secret.Hider
	for _, argument := range settings.OnEnd[1:] {
		hider.AddValue(argument)
	}
	why := strings.TrimSuffix(err.Error()+": "+hider.Hide(output.String()), ": ")
	return fmt.Errorf("live.on_end failed, which does not change the verdict: %s", why)
}
