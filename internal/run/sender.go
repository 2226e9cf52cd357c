//go:build linux

package run

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/supervisor"
	"edgesoak/internal/sys/alarm"
	"edgesoak/trace"
)

// sender sends the requests of one reported group.
type sender struct {
	group    manifest.Group
	plan     *plan.Plan
	trial    bool
	journal  *journal
	progress *progress
	source   *workload.Source

	// path holds what a request passes through: the product if any, then its engines.
	path    []*server
	product *productPath
	// engine is the group's own, and engines holds that and any that hear and speak for it.
	engine  *server
	engines []*server
	// sharesEngine is set if another group may load the engine at the same time.
	sharesEngine bool

	// observe, unless nil, gets the outcome of each measured request, and nil for each dropped arrival.
	observe func(*trace.Request)
	// measured counts the requests that the group's cancel has chosen among.
	measured atomic.Int64
	// clients are those of a closed loop. They last from one turn to the next.
	clients []*workload.Client
	// turn is set between turns, when nothing is being sent.
	turn int
	// stream keeps apart the random arrivals of open loops that run together.
	stream uint64
	// scheduledFor is how long an open loop has had arrivals, over its turns so far, and arrivals how many.
	scheduledFor time.Duration
	arrivals     int
	// needsDrain is set by a request that may have left work in the server.
	needsDrain atomic.Bool
	// diagnoses counts the failed arrivals whose cause is still being looked for.
	diagnoses sync.WaitGroup
	// recovery is an open loop's wait for a server that is down. There is one at most.
	recovery   sync.WaitGroup
	recovering atomic.Bool

	warming sync.Mutex
	warmed  instances // at the last warm-up
	broken  atomic.Bool
}

// instances holds the instance of each server on a path.
type instances = []*supervisor.Instance

func (r *runner) newSender(group manifest.Group) *sender {
	s := &sender{
		group: group, plan: r.plan, trial: r.trial, journal: r.journal, progress: r.progress,
		source: r.traffic.Source(group),
		engine: r.engine(group.Engine), sharesEngine: r.plan.Test.SharesEngine(&group),
	}
	if group.Via == manifest.ViaProduct {
		s.product = r.product
		s.path = append(s.path, r.product.server)
	}
	for _, name := range group.Engines() {
		s.engines = append(s.engines, r.engine(name))
	}
	s.path = append(s.path, s.engines...)
	return s
}

// fail ends a group that cannot go on, and rejects the device for it.
func (s *sender) fail(ctx context.Context, reason string, err error) {
	if !s.broken.Swap(true) && ctx.Err() == nil {
		s.journal.announce(trace.EventFailure, s.group.Name, reason, "%v", err)
	}
}

// sendWarm is one request of a closed loop. It reports whether the group can go on.
func (s *sender) sendWarm(ctx, sending context.Context, c *workload.Client) bool {
	running, ok := s.prepare(ctx)
	if !ok || sending.Err() != nil {
		return ok
	}
	request := s.measure(ctx, c, running, nil, nil)
	switch {
	case request.Status == trace.StatusTimeout && s.group.Concurrency == 1 && !s.sharesEngine:
		s.drain(ctx)
	case request.Status == trace.StatusError:
		// A server that refuses at once would otherwise be asked thousands of times a second.
		const shortestFailureMS = 100
		alarm.Sleep(sending, trace.Duration(request.SentMS+shortestFailureMS-s.journal.clock.Now()))
	}
	for i := 0; i < len(s.path) && lostServer(&request) && (i == 0 || s.product == nil); i++ {
		if err := s.path[i].Reconnect(ctx, running[i]); err != nil {
			s.fail(ctx, "restart", err)
			return false
		}
	}
	return !s.broken.Load()
}

// lostServer reports whether a request may have found its server gone.
func lostServer(request *trace.Request) bool {
	return slices.Contains([]trace.ErrorCode{trace.ErrorTransport, trace.ErrorEngineExit, trace.ErrorOOMKill}, request.ErrorCode)
}

// sendArrival is one request of an open loop, and calls stop if the group cannot
// go on. Arrivals do not wait for a server that is down: they fail, as a user's would.
func (s *sender) sendArrival(ctx context.Context, c *workload.Client, scheduledMS float64, stop func()) {
	running, up := s.current()
	if up {
		if running, up = s.prepare(ctx); !up {
			running, _ = s.current()
		}
	}
	request := s.measure(ctx, c, running, &scheduledMS, nil)
	if s.broken.Load() {
		stop()
	} else if !up || lostServer(&request) {
		s.startRecovery(ctx, running, stop)
	}
}

// startRecovery waits in the background for the servers to come back, and fails
// the group if one does not.
func (s *sender) startRecovery(ctx context.Context, failed instances, stop func()) {
	if s.recovering.Swap(true) {
		return
	}
	s.recovery.Go(func() {
		defer s.recovering.Store(false)
		for i, server := range slices.Backward(s.path) {
			if err := server.Recover(ctx, failed[i]); err != nil {
				s.fail(ctx, "restart", err)
				stop()
				return
			}
		}
	})
}

// current returns the path's instances as they are now.
func (s *sender) current() (running instances, allAlive bool) {
	allAlive = true
	for _, server := range s.path {
		instance := server.Current()
		running = append(running, instance)
		allAlive = allAlive && instance.Alive()
	}
	return running, allAlive
}

// bringUp starts whatever on the path is not running.
func (s *sender) bringUp(ctx context.Context) (instances, error) {
	return s.startPath(ctx, (*supervisor.Supervisor).Ensure)
}

// startPath starts the engine before the product that stands in front of it.
func (s *sender) startPath(
	ctx context.Context, start func(*supervisor.Supervisor, context.Context) (*supervisor.Instance, error),
) (running instances, err error) {
	if s.product != nil && s.engine != nil {
		s.product.startsWith.Store(s.engine)
	}
	running = make(instances, len(s.path))
	for i, server := range slices.Backward(s.path) {
		if running[i], err = start(server.Supervisor, ctx); err != nil {
			return nil, err
		}
	}
	return running, nil
}

// sendCold starts every process on the path anew, and sends one request.
func (s *sender) sendCold(ctx context.Context, c *workload.Client) bool {
	for _, server := range s.path {
		server.Stop()
	}
	if s.engine != nil && s.engine.identity.Attached {
		if err := s.engine.Unload(ctx); err != nil {
			// The device is not to blame for another client.
			if !s.broken.Swap(true) && ctx.Err() == nil {
				s.journal.announce(trace.EventVoid, s.group.Name, "not_cold", "%v", err)
			}
			return false
		}
	}
	for _, engine := range s.engines {
		if !s.group.DropCaches {
			break
		}
		if err := engine.http.DropCaches(); err != nil {
			s.journal.once("drop_caches "+s.group.Name, func() {
				s.journal.announce(trace.EventWarning, s.group.Name, "drop_caches",
					"the model stayed in the page cache, so these starts are only process cold: %v", err)
			})
		}
	}
	running, err := s.startPath(ctx, (*supervisor.Supervisor).StartCold)
	if err != nil {
		s.fail(ctx, "cold_launch", err)
		return false
	}
	// The start lasts from the first launch until the last process is ready.
	var launch inference.Launch
	for _, instance := range slices.Backward(running) {
		if instance.Launched() {
			if launch.PID == 0 {
				launch = instance.Launch
			}
			launch.ReadyMS = instance.ReadyMS
		}
	}
	if launch.PID == 0 { // an attached server, which loads its model with the request
		launch.LaunchMS = s.journal.clock.Now()
	}
	s.measure(ctx, c, running, nil, &launch)
	s.checkLaunch(ctx, false)
	return !s.broken.Load()
}

// record writes a request's line, with the cause of its failure if a death is behind that.
func (s *sender) record(running instances, request *trace.Request) {
	s.checkWhole(request)
	s.checkModel(request)
	s.checkWarm(running, request)
	if request.Status == trace.StatusError {
		broke := request.ErrorCode == trace.ErrorTransport || request.ErrorCode == trace.ErrorTruncated
		// The engine comes first: a product fails because its engine did.
		for i, instance := range slices.Backward(running) {
			if s.path[i].Diagnose(instance, request, broke || i > 0 && s.product != nil) {
				break
			}
		}
	}
	s.journal.request(*request)
}

// drain waits for the servers to finish what failed requests left behind, and
// reports whether it saw them all idle.
func (s *sender) drain(ctx context.Context) (idle bool) {
	const leastPatience = 2 * time.Minute // a prefill that has begun runs to its end
	s.recovery.Wait()
	if !s.needsDrain.Swap(false) {
		return false
	}
	// The last arrivals can all fail before the server is known to be dead.
	if running, up := s.current(); !up && s.group.Rate > 0 && !s.broken.Load() {
		s.startRecovery(ctx, running, func() {})
		s.recovery.Wait()
	}
	idle = true
	for _, server := range s.path {
		idle = server.Drain(ctx, s.group.Name, max(trace.Duration(s.group.TimeoutMS), leastPatience)) && idle
	}
	return idle
}
