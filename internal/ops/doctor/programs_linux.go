package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/format/gguf"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/enginetool"
	"edgesoak/internal/run/product"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// attachPatience is how long a server that already runs has to answer.
const attachPatience = 3 * time.Second

// CheckForBoot fails if a program or file of the plan is missing or unusable.
// It asks no server, since one that is attached to may start only at boot.
func CheckForBoot(ctx context.Context, p *plan.Plan) error {
	checked := *p
	if _, err := user.Lookup(p.User); err == nil && os.Geteuid() != 0 {
		checked.User = "" // only root can look as another user does
	}
	owner, err := child.LookupUser(checked.User)
	if err != nil {
		return err
	}
	r := Report{forBoot: true}
	r.checkPrograms(ctx, &checked, owner)
	var faults []error
	for _, check := range r.Checks {
		if check.Result == resultFailed {
			faults = append(faults, errors.New(check.Message))
		}
	}
	return errors.Join(faults...)
}

func (r *Report) checkPrograms(ctx context.Context, p *plan.Plan, owner *child.User) {
	for _, engine := range p.Engines {
		spec, err := p.EngineSpec(engine)
		r.checkServer(ctx, p, "engine "+engine.Name, spec, err)
	}
	r.checkProduct(ctx, p, owner)
	for _, task := range p.Background {
		if task.Process == "" || !r.forBoot {
			spec := product.TaskSpec{Name: task.Name, Command: task.Command, Process: task.Process, Dir: p.Dir, Env: task.Env, User: owner}
			r.check("background "+task.Name, spec.Check(), "found")
		}
	}
	for _, group := range p.Test.Groups {
		if group.Kind == manifest.KindTool {
			_, err := enginetool.New(p, group, owner)
			r.check("group "+group.Name, err, "its tool is there")
		}
	}
}

func (r *Report) checkServer(ctx context.Context, p *plan.Plan, what string, spec inference.Spec, keyErr error) {
	if keyErr != nil && !r.forBoot {
		r.check(what, keyErr, "")
		return
	}
	spec.ReadyTimeout = 0 // doctor has a patience of its own
	server, err := inference.New(spec, trace.NewClock())
	if err == nil {
		err = checkModelFiles(spec.Kind, server.Files())
	}
	passed := "its program is there, and nothing is wrong that shows before it starts"
	if err == nil && spec.URL != "" && !r.forBoot {
		passed, err = "ready at "+server.URL(), reach(ctx, server)
	}
	if r.check(what, err, passed); err != nil {
		return
	}
	for _, warning := range append(server.Warnings(), p.Foresee(spec.Name, server)...) {
		r.warn(what, warning)
	}
	r.checkReference(ctx, p, spec, server)
}

// reach starts an attached server, which only asks whether it is ready, takes the key and has the model.
func reach(ctx context.Context, server *inference.Server) error {
	ctx, cancel := context.WithTimeoutCause(ctx, attachPatience,
		fmt.Errorf("doctor waits only %v, so try again if it is still loading", attachPatience))
	defer cancel()
	_, err := server.Start(ctx, nil)
	return err
}

func checkModelFiles(kind string, paths []string) error {
	var faults []error
	for _, path := range paths {
		if kind == plan.KindLlamaCpp || filepath.Ext(path) == ".gguf" {
			faults = append(faults, gguf.Check(path))
		}
	}
	return errors.Join(faults...)
}

func (r *Report) checkProduct(ctx context.Context, p *plan.Plan, owner *child.User) {
	switch {
	case p.Product == nil:
		return
	case p.Product.Kind == plan.KindOpenAI:
		spec, err := p.Product.FrontSpec()
		r.checkServer(ctx, p, "product", spec, err)
	default:
		_, err := product.NewCommand(product.Spec{Command: p.Product.Command, Dir: p.Dir, Env: p.Product.Env, User: owner}, trace.NewClock())
		r.check("product", err, "its program is there")
	}
	for _, path := range p.Product.Files {
		if _, err := os.Stat(path); err != nil {
			r.check("product", fmt.Errorf("%w; correct files in [product]", err), "")
		}
	}
}
