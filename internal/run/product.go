//go:build linux

package run

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/product"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// productPath is the product's own way to an answer, and its marks.
type productPath struct {
	server *server
	marks  *product.Marks
	// behind is the engine whose address the product's program is given.
	behind atomic.Pointer[server]
}

func (r *runner) findProduct() error {
	spec := r.plan.Product
	if spec == nil {
		return nil
	}
	marks, err := product.ListenMarks(product.MarkSpec{Path: product.DefaultMarkSocket(), User: r.User, Group: spec.MarkGroup}, r.clock, r.writer.Event)
	if err != nil {
		return err
	}
	path := &productPath{marks: marks, server: &server{rec: r.recorder, name: plan.ProductSubject, subject: plan.ProductSubject}}
	if len(r.engines) > 0 {
		path.behind.Store(r.engines[0])
	}
	if spec.Kind == plan.KindCommand {
		path.server.answerer, err = r.productProgram(path)
	} else {
		path.server.http, err = r.productFront()
		path.server.answerer = markedFront{path.server.http, marks}
	}
	if err != nil {
		marks.Close()
		return err
	}
	r.product = path
	return nil
}

func (r *runner) productProgram(path *productPath) (answerer, error) {
	spec := r.plan.Product
	path.server.transient = !spec.Resident
	options := product.Spec{
		Command: spec.Command, Dir: r.plan.Dir, Env: spec.Env, User: r.User,
		Resident: spec.Resident, ReadyTimeout: spec.ReadyTimeout,
		Marks: path.marks, Log: r.writer.Log(plan.ProductSubject), Killed: r.memory.Killed, OnEvent: r.writer.Event,
	}
	if len(r.engines) > 0 {
		options.ServerURL = func() string { return path.behind.Load().http.URL() }
	}
	return product.NewCommand(options, r.clock)
}

func (r *runner) productFront() (*inference.Server, error) {
	spec, err := r.plan.Product.FrontSpec()
	if err != nil {
		return nil, err
	}
	return inference.New(spec, r.clock)
}

// markedFront is a product's HTTP front, whose requests can be marked.
type markedFront struct {
	*inference.Server
	marks *product.Marks
}

func (f markedFront) Do(ctx context.Context, call inference.Call) trace.Request {
	ready := call.Ready
	call.Ready = func() {
		ready()
		f.marks.Expect(call.ID)
	}
	request := f.Server.Do(ctx, call)
	f.marks.Fill(&request)
	return request
}

func (p *productPath) close() {
	p.server.stop()
	p.marks.Close()
}

// identifyProduct hashes the product's files. One inside a folder is named by its path from there.
func (r *runner) identifyProduct(ctx context.Context) error {
	spec := r.plan.Product
	if spec == nil {
		return nil
	}
	identity := &manifest.Product{Kind: spec.Kind, Resident: spec.Resident, Files: []trace.File{}}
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
	r.manifest.Config.Product = identity
	return nil
}
