// Package runfolder generates run folders that look like a real board's: 60 noisy
// channels at 10 Hz, two meters, and a board that warms up under a repeated
// load. The same options give the same rows.
package runfolder

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Options say how long and how busy the run is.
type Options struct {
	Duration time.Duration
	// Requests are spread evenly over the time after the idle baseline: the
	// first tenth in groups B and C, the rest in E, which repeats them.
	Requests int
	Seed     uint64
	// Checkpoints flushes every two seconds of the run's time, as a live run
	// does. That gives the files their true size, and takes far longer.
	Checkpoints bool
	// Held adds the channels of held memory and open files. Untimed leaves out E's duration, so that it has no trend.
	Held, Untimed bool
}

const (
	tickMS       = 100
	flushEveryMS = 2000
	replyTokens  = 64
)

type generator struct {
	Options
	w      *trace.Writer
	random *rand.Rand
	board  *board
	nowMS  float64 // of the next tick
	sent   int
	err    error
}

// Generate writes a sealed run to dir, which must not exist.
func Generate(dir string, o Options) error {
	if o.Duration < time.Second || o.Requests < 4 {
		return errors.New("a generated run needs at least a second and four requests")
	}
	g := &generator{Options: o, random: rand.New(rand.NewPCG(o.Seed, 1))}
	g.board = newBoard(g.random, o.Held)
	m, err := g.manifest()
	if err != nil {
		return err
	}
	if g.w, err = trace.Create(dir, trace.WriterOptions{Columns: m.Channels.Columns, Manifest: m}); err != nil {
		return err
	}
	if g.err = g.w.Freeze(m); g.err == nil {
		g.run(m)
	}
	return errors.Join(g.err, g.w.Close("done", ""))
}

func (g *generator) manifest() (*manifest.Manifest, error) {
	totalMS := trace.Millis(g.Duration)
	chat := func(name, class string, role manifest.Role) manifest.Group {
		group := manifest.Group{
			Name: name, Role: role, Kind: manifest.KindChat, Via: manifest.ViaServer, Engine: manifest.DefaultEngine,
			Cache: manifest.CacheMiss, Classes: []string{class}, MaxTokens: 2 * replyTokens, Concurrency: 1, Requests: max(1, g.Requests/20),
		}
		if role == manifest.RolePart {
			group.Name, group.Parent, group.Source, group.Requests = "E/"+name, "E", name, 0
		}
		return group
	}
	meters := []trace.Meter{
		{Name: "dc", Driver: "ina226", Point: "dc_input", PeriodMS: tickMS, Averages: true},
		{Name: "wall", Driver: "pzem004t", Point: "wall", PeriodMS: 1000, Averages: true},
	}
	m := &manifest.Manifest{
		Format: manifest.Format, RunID: fmt.Sprintf("generated-%d", g.Seed), Name: "generated", Mode: manifest.ModeRun,
		TestStartUTC: "1970-01-01T00:00:00Z", Simulated: true, Agent: manifest.Agent{Name: "edgesoak"},
		TelemetryPath: trace.TelemetryFile, TelemetryIntervalMS: tickMS, FlushIntervalMS: flushEveryMS, SystemPowerSource: &meters[0].Name,
		Channels: manifest.Channels{Columns: g.board.channels(), Meters: meters}, MemoryWatch: manifest.MemoryWatch{Method: "ebpf"},
		Test: manifest.Test{
			IdleMS: min(30e3, totalMS/20),
			Groups: []manifest.Group{
				chat("B", "short", manifest.RoleSingle), chat("C", "long", manifest.RoleSingle),
				{Name: "E", Role: manifest.RoleRepeat, DurationMS: totalMS, Steady: &manifest.SteadyRule{SlopeCPerMin: 0.1, OverMS: 15 * 60e3}},
				chat("B", "short", manifest.RolePart), chat("C", "long", manifest.RolePart),
			},
			Criteria: []manifest.Criterion{{Group: "E/B", Metric: "ttft_ms.p50", Max: &totalMS}},
		},
		Config: manifest.Config{
			Board:   trace.Board{Family: "generic", Model: "generated"},
			Engines: map[string]trace.Engine{manifest.DefaultEngine: {Kind: "llamacpp", Simulated: true, Model: "generated"}},
			Meters:  meters,
		},
	}
	if g.Untimed {
		m.Test.Find("E").DurationMS = 0
	}
	return m, m.Stamp()
}

func (g *generator) run(m *manifest.Manifest) {
	atMS := m.Test.IdleMS
	edge := func(kind trace.EventKind, reason string, groups ...string) {
		for _, name := range groups {
			g.w.Event(trace.Event{ElapsedMS: atMS, Kind: kind, Group: name, Reason: reason})
		}
	}
	g.w.Event(trace.Event{Kind: trace.EventIdleStart})
	g.sampleUntil(atMS, 0)
	edge(trace.EventIdleEnd, "", "")

	slotMS := math.Floor((trace.Millis(g.Duration)-atMS)/float64(g.Requests)*1000) / 1000
	send := func(group manifest.Group, turn int) {
		g.request(group, turn, atMS, slotMS)
		atMS = micro(atMS + slotMS)
	}
	for _, group := range m.Test.Groups[:2] {
		edge(trace.EventGroupStart, "", group.Name)
		for range group.Requests {
			send(group, 0)
		}
		edge(trace.EventGroupEnd, "done", group.Name)
	}
	edge(trace.EventGroupStart, "", "E", "E/B", "E/C")
	for turn := 1; g.sent < g.Requests && g.err == nil; turn++ {
		if send(m.Test.Groups[3], turn); g.sent < g.Requests {
			send(m.Test.Groups[4], turn)
			edge(trace.EventCycleEnd, "", "E")
		}
	}
	edge(trace.EventGroupEnd, "done", "E/B", "E/C", "E")
	g.sampleUntil(atMS+1000, 0)
}

// request fills most of its slot: a prefill, then a stream of uneven gaps.
func (g *generator) request(group manifest.Group, turn int, sentMS, slotMS float64) {
	g.sent++
	class, inputTokens, prefillShare := group.Classes[0], 30+g.random.IntN(30), 0.1
	if class == "long" {
		inputTokens, prefillShare = 1500+g.random.IntN(500), 0.3
	}
	row := trace.Request{
		ID: fmt.Sprintf("r%06d", g.sent), Group: group.Name, Turn: turn, PromptID: fmt.Sprintf("%s-%d", class, g.random.IntN(20)),
		Class: class, PromptBytes: 4 * inputTokens, Status: trace.StatusSuccess, InputTokens: &inputTokens, CachedTokens: new(0),
		OutputTokens: new(replyTokens), MaxTokens: group.MaxTokens, FinishReason: "stop", SentMS: sentMS, GapUnit: trace.GapToken,
	}
	g.w.Event(trace.Event{
		ElapsedMS: sentMS, Kind: trace.EventSend, Group: row.Group, RequestID: row.ID,
		Labels: map[string]string{"prompt_id": row.PromptID, "class": class},
		Values: map[string]float64{"prompt_bytes": float64(row.PromptBytes), "input_tokens": float64(inputTokens), "turn": float64(turn)},
	})
	jitter := func() float64 { return 0.9 + 0.2*g.random.Float64() }
	firstMS := micro(sentMS + prefillShare*slotMS*jitter())
	lastMS, paceMS := firstMS, 0.5*slotMS*jitter()/replyTokens
	words := strings.Fields("check the supply then hold reset until both lamps turn green and " +
		"open the valve slowly before you start the pump again")
	var answer strings.Builder
	for token := range replyTokens {
		answer.WriteString(words[g.random.IntN(len(words))] + " ")
		if token > 0 {
			gap := micro(paceMS * jitter())
			row.GapsMS, lastMS = append(row.GapsMS, gap), micro(lastMS+gap)
		}
	}
	row.FirstTokenMS, row.FirstContentMS, row.LastContentMS, row.DoneMS, row.Answer = &firstMS, &firstMS, &lastMS, lastMS, answer.String()
	row.Server = &trace.ServerTimings{
		PromptTokens: inputTokens, PromptMS: micro(0.98 * (firstMS - sentMS)), PredictedTokens: replyTokens, PredictedMS: micro(lastMS - firstMS),
	}
	g.sampleUntil(firstMS, 1)
	g.sampleUntil(lastMS, 0.7)
	g.w.Request(row)
	g.sampleUntil(sentMS+slotMS, 0)
}

// sampleUntil writes the ticks before untilMS, with the board at a load from 0 to 1.
func (g *generator) sampleUntil(untilMS, load float64) {
	for ; g.nowMS < untilMS; g.nowMS += tickMS {
		stampMS := micro(g.nowMS + 0.2*g.random.Float64())
		g.w.Telemetry(stampMS, g.board.step(load))
		reading := trace.PowerReading{ElapsedMS: stampMS, Meter: "dc", Watts: quantize(g.board.watts, 0.0025), Status: trace.PowerOK}
		reading.Volts = quantize(19+0.01*g.random.NormFloat64(), 0.00125)
		reading.Amps = quantize(reading.Watts/reading.Volts, 0.00025)
		g.w.Power(reading)
		if math.Mod(g.nowMS, 1000) == 0 {
			watts := quantize(g.board.takeMeanWatts()/0.87, 0.1)
			g.w.Power(trace.PowerReading{
				ElapsedMS: stampMS, Meter: "wall", Watts: watts, Volts: 230, Amps: quantize(watts/120, 0.001), Status: trace.PowerOK,
			})
		}
		if g.Checkpoints && math.Mod(g.nowMS, flushEveryMS) == 0 {
			g.err = cmp.Or(g.err, g.w.Flush())
		}
	}
}

func quantize(v, step float64) float64 { return math.Round(v/step) * step }

func micro(ms float64) float64 { return math.Round(ms*1000) / 1000 }
