//go:build linux

package run

import (
	"context"
	"sync"

	"edgesoak/internal/run/knobs"
	"edgesoak/trace"
)

// setBoard applies the plan's [board]. It comes before the sensors and the
// manifest, which then see the board as it is tested. restore acts only once.
func (r *recorder) setBoard(ctx context.Context) (restore func(), err error) {
	if r.boardSettings, err = knobs.Set(ctx, r.Sysroot, r.plan.Board, r.Say); err != nil {
		return func() {}, err
	}
	return sync.OnceFunc(func() {
		switch _, err := knobs.Restore(r.Sysroot, r.Say); {
		case err == nil:
		case r.journal == nil:
			r.Say(err.Error())
		default:
			r.journal.announce(trace.EventWarning, "", "board_not_restored", "%v", err)
		}
	}), nil
}
