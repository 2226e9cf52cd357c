//go:build linux

package run

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/reset"
	"edgesoak/trace"
)

// timingBoundaries go by a group's kind, or else its layer.
func timingBoundaries(test *manifest.Test) map[string]string {
	boundaries := map[string]string{
		manifest.ViaServer: "from just before edgesoak connects to the server, to the arrival of the first (TTFT) " +
			"or last (latency) answer text at edgesoak",
		manifest.ViaProduct: "from just before edgesoak hands the prompt to the product, to the arrival of the product's first (TTFT) " +
			"or last (latency) answer text at edgesoak; first-visible ends at the product's own mark",
		manifest.KindTool: "the tool's own timer around the engine: no queue, template or transport",
	}
	for _, group := range test.Groups {
		if kind := metrics.KindOf(group.Kind); kind.Timed != "" {
			boundaries[kind.Name] = kind.Timed
		} else if kind.Whole() {
			boundaries[kind.Name] = "from dispatch to the last byte of the body; parsing and validation follow, untimed"
		}
	}
	return boundaries
}

// draftManifest holds all that is known before any server has started.
func (r *recorder) draftManifest(mode string) manifest.Manifest {
	start := time.Now().Add(-trace.Duration(r.clock.Now())).UTC()
	meters := make([]trace.Meter, len(r.meters))
	for i, meter := range r.meters {
		meters[i] = meter.Describe()
	}
	m := manifest.Manifest{
		Format:            manifest.Format,
		RunID:             newRunID(start, r.plan.Name),
		Name:              r.plan.Name,
		SiteName:          r.plan.SiteName,
		Descriptions:      r.plan.Descriptions,
		Mode:              mode,
		TestStartUTC:      start.Format(time.RFC3339Nano),
		MonotonicOriginNS: r.clock.OriginNS(),
		BootID:            reset.BootID(r.Sysroot),
		PstoreAtStart:     reset.PstoreHashes(r.Sysroot),
		WtmpAtStart:       reset.WtmpSize(r.Sysroot),
		Simulated:         r.Sysroot != "" || r.OpenI2C != nil,
		Agent:             Agent(r.Version),

		TelemetryPath:       trace.TelemetryFile,
		TelemetryIntervalMS: trace.Millis(r.plan.Interval),
		TelemetryAlignment:  "requests, samples, meter readings and kernel events are all stamped on CLOCK_MONOTONIC",
		FlushIntervalMS:     trace.Millis(r.plan.Flush),
		Channels:            manifest.Channels{Columns: slices.Clone(r.sampler.Channels()), Meters: meters},
		TimingBoundaries:    timingBoundaries(&r.plan.Test),

		Config: manifest.Config{
			Board:         r.board.Identity(),
			BoardSettings: r.boardSettings,
			Engines:       map[string]trace.Engine{},
			Meters:        meters,
			Environment:   r.plan.Environment,
			Limits:        r.plan.Limits,
		},
	}
	if mode != manifest.ModeRecord {
		m.Test, m.PromptClasses = r.plan.Test, map[string]map[string]int{}
		for _, group := range m.Test.Groups {
			if firsts := r.plan.Inputs.FirstRequests(group); len(firsts) > 1 {
				m.PromptClasses[group.Name] = firsts
			}
		}
	}
	if len(r.plan.Live.OnEnd) > 0 || r.plan.Live.Textfile != "" {
		m.PlanPath, m.SitePath = r.plan.Path, r.plan.SitePath
	}
	if r.systemMeter() != nil {
		m.SystemPowerSource = &meters[0].Name
	}
	return m
}

// Agent says who makes a run. EDGESOAK_HOST replaces the host name, which
// boards that were flashed from one image share.
func Agent(version string) manifest.Agent {
	return manifest.Agent{Name: "edgesoak", Version: version, Host: cmp.Or(os.Getenv("EDGESOAK_HOST"), orUnknown(os.Hostname()))}
}

// newRunID sorts by time where the clock is right, and is unique where it is not.
func newRunID(start time.Time, name string) string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // it never fails
	return start.Format("20060102T150405Z") + "-" + name + "-" + hex.EncodeToString(random[:])
}

func orUnknown[Text string | []byte](text Text, err error) string {
	if err != nil {
		return trace.Unknown
	}
	return strings.TrimSpace(string(text))
}
