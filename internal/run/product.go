//go:build linux

package run

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"edgesoak/inference"
	"edgesoak/internal/format/secret"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/product"
	"edgesoak/internal/run/supervisor"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

const productTitle = "the product"

// productPath is the product's own way to an answer, and its marks.
type productPath struct {
	server *server
	marks  *product.Marks
	// startsWith is the engine whose address a resident program gets when it
	// starts. Each request carries the address of its own group's engine.
	startsWith atomic.Pointer[server]
}

// listenForMarks opens the socket, if the plan has anything that could send to it.
func (r *runner) listenForMarks(context.Context) (err error) {
	if r.plan.Product != nil || len(r.plan.Background) > 0 {
		spec := product.MarkSpec{Path: product.DefaultMarkSocket(), User: r.rec.User, Group: r.plan.MarkGroup()}
		r.marks, err = product.ListenMarks(spec, r.journal.clock, r.journal.event)
	}
	return err
}

func (r *runner) findProduct() (err error) {
	spec := r.plan.Product
	if spec == nil {
		return nil
	}
	path := &productPath{marks: r.marks, server: &server{name: plan.ProductSubject, subject: plan.ProductSubject}}
	if len(r.engines) > 0 {
		path.startsWith.Store(r.engines[0])
	}
	if spec.Kind == plan.KindCommand {
		err = r.useProgram(path)
	} else {
		err = r.useFront(path)
	}
	if err != nil {
		return err
	}
	r.product = path
	return nil
}

func (r *runner) useProgram(path *productPath) error {
	spec := r.plan.Product
	options := product.Spec{
		Command: spec.Command, Dir: r.plan.Dir, Env: spec.Env, User: r.rec.User,
		Resident: spec.Resident, ReadyTimeout: spec.ReadyTimeout,
		Marks: path.marks, Log: r.rec.writer.Log(plan.ProductSubject), Killed: r.rec.memory.Killed, OnEvent: r.journal.event,
	}
	if len(r.engines) > 0 {
		options.ServerURL = func() string { return path.startsWith.Load().http.URL() }
	}
	command, err := product.NewCommand(options, r.journal.clock)
	if err != nil {
		return err
	}
	config := r.supervision(path.server, productTitle)
	config.PerRequest = !spec.Resident
	path.server.Supervisor, path.server.do = supervisor.New(command, config), command.Do
	return nil
}

// useFront sends requests to a product's HTTP front, and lets the product mark them.
func (r *runner) useFront(path *productPath) error {
	spec, err := r.plan.Product.FrontSpec()
	if err != nil {
		return err
	}
	front, err := inference.New(spec, r.journal.clock)
	if err != nil {
		return err
	}
	path.server.http = front
	path.server.Supervisor = supervisor.New(front, r.supervision(path.server, productTitle))
	path.server.do = func(ctx context.Context, call inference.Call, _ string) trace.Request {
		ready := call.Ready
		call.Ready = func() {
			ready()
			path.marks.Expect(call.ID)
		}
		request := front.Do(ctx, call)
		path.marks.Fill(&request)
		return request
	}
	return nil
}

// identifyProduct hashes the product's files. One inside a folder is named by its path from there.
func (r *runner) identifyProduct(ctx context.Context) error {
	spec := r.plan.Product
	if spec == nil {
		return nil
	}
	identity := &manifest.Product{Kind: spec.Kind, Resident: spec.Resident, Files: []trace.File{}, Env: map[string]string{}}
	identity.Background = spec.Background
	identity.Command = r.rec.hider.Hide(strings.Join(child.WithoutPaths(spec.Command), " "))
	for _, pair := range spec.Env {
		name, value, _ := strings.Cut(pair, "=")
		if setting, counts := secret.Setting(name, value); counts {
			identity.Env[name] = setting
		}
	}
	for _, given := range spec.Files {
		root, err := filepath.EvalSymlinks(given)
		if err == nil {
			err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
				if err != nil {
					return err
				}
				// Stat follows links; pipes, sockets and dangling links have no content to hash.
				if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
					return nil
				}
				file, err := fileio.Hash(ctx, path)
				file.Name = filepath.Base(given) + path[len(root):]
				identity.Files = append(identity.Files, trace.File(file))
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("product.files: %w", err)
		}
	}
	r.rec.manifest.Config.Product = identity
	return nil
}
