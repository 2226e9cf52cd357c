// Package demo sets up a simulated board, its meters and a plan to test it with.
// The run itself goes through the same drivers and clients as a real one.
package demo

import (
	"cmp"
	"context"
	_ "embed" // the plans
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"edgesoak/internal/ops/trusted"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/starter"
	"edgesoak/internal/sim/chip"
	"edgesoak/internal/sim/meter"
	"edgesoak/internal/sim/speech"
	"edgesoak/internal/sim/thermal"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/child"
)

var (
	//go:embed llamacpp.toml
	llamaPlan []byte
	//go:embed ardana.toml
	ardanaPlan []byte
	//go:embed voice.toml
	voicePlan []byte
	//go:embed search.toml
	searchPlan string
)

// The demos of a search, a selftest and a voice assistant. The others are named after their engine.
const (
	KindSearch   = "search"
	KindSelftest = "selftest"
	KindVoice    = "voice"
)

const decision = `{"state": "The pump is rattling.", "questions": {"fault": {"type": "noul", "instructions": "Is something broken?"}}}`

// Rig is a running simulation.
type Rig struct {
	Plan    *plan.Plan
	Search  *plan.Search // of KindSearch
	Sysroot string
	Bus     chip.Bus

	dir     string
	board   *thermal.Board
	speed   int // of the clock, for a user's own plan
	wall    *meter.Meter
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start builds the rig for a kind of demo in a temporary folder.
func Start(kind string) (*Rig, error) {
	rig, ctx, err := newRig()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(rig.startDevices(ctx, kind), rig.loadPlan(kind)); err != nil {
		rig.Close()
		return nil, fmt.Errorf("set up the simulation: %w", err)
	}
	return rig, nil
}

// newRig returns an empty rig, and the context in which its devices run.
func newRig() (*Rig, context.Context, error) {
	dir, err := os.MkdirTemp("", "edgesoak-demo-")
	if err != nil {
		return nil, nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	return &Rig{dir: dir, Sysroot: filepath.Join(dir, "board"), stop: stop}, ctx, nil
}

// atTheWall adds the losses of a mains supply.
func atTheWall(watts float64) float64 {
	const efficiency, ownWatts = 0.85, 0.5
	return watts/efficiency + ownWatts
}

func (r *Rig) startDevices(ctx context.Context, kind string) error {
	const (
		supplyVolts = 19
		shuntOhms   = 0.01
	)
	enclosure, otherWatts := 28*time.Second, 0.0
	if kind == KindSearch {
		// A search warms the board up and lets it cool several times. Its product has a display.
		enclosure, otherWatts = 6*time.Second, 8
	}
	board, err := thermal.New(r.Sysroot, thermal.Options{TimeConstant: enclosure})
	if err != nil {
		return err
	}
	r.running.Go(func() { board.Run(ctx) })
	r.Bus = chip.Bus{0x41: chip.INA226(ctx, shuntOhms, func() (volts, amps float64) {
		return supplyVolts, (board.Watts() + otherWatts) / supplyVolts
	})}
	if r.wall, err = meter.New("pzem004t", func() float64 { return atTheWall(board.Watts()) }); err != nil {
		return err
	}
	return r.wall.Plug(filepath.Join(r.dir, "wall-meter"))
}

func (r *Rig) loadPlan(kind string) error {
	text, program := llamaPlan, "llama-server"
	switch kind {
	case plan.KindArdana:
		text, program = ardanaPlan, "ardana"
	case KindVoice:
		text = voicePlan
	case KindSearch:
		command, _ := json.Marshal(append(child.Self(), "sim", program)) // JSON's list of texts is TOML's too
		text = []byte(strings.Replace(searchPlan, `"llama-server"`, string(command), 1))
	}
	path := filepath.Join(r.dir, "plan.toml")
	// Under sudo the server runs as the plain user, who must be able to read all this.
	err := errors.Join(
		os.Chmod(r.dir, 0o755),
		os.WriteFile(path, text, 0o644),
		os.WriteFile(filepath.Join(r.dir, "prompts.jsonl"), plan.StarterPrompts(), 0o644),
		os.WriteFile(filepath.Join(r.dir, "pump.json"), []byte(decision), 0o644),
		tinymodel.Write(filepath.Join(r.dir, "model.gguf")),
	)
	if kind == KindVoice {
		err = errors.Join(err, r.writeVoiceFiles())
	}
	if err != nil {
		return err
	}
	if kind == KindSearch {
		if err := r.makeReference(string(text)); err != nil {
			return err
		}
		if r.Search, err = plan.LoadSearch(path, plan.Options{}); err == nil {
			r.Plan = r.Search.Plan
		}
		return err
	}
	if r.Plan, err = plan.Load(path, plan.Options{}); err != nil {
		return err
	}
	for i, engine := range r.Plan.Engines {
		r.Plan.Engines[i].Command = append(child.Self(), "sim", cmp.Or(speechPrograms[engine.Kind], program))
	}
	return nil
}

var speechPrograms = map[string]string{plan.KindWhisperCpp: "whisper-server", plan.KindPiper: "piper"}

// writeVoiceFiles writes the spoken questions, and what stands in for the speech servers' models.
func (r *Rig) writeVoiceFiles() error {
	prompts, clips := starter.VoiceFile()
	files := map[string][]byte{"prompts.jsonl": prompts, "whisper.bin": nil, "voice.onnx": nil, "voice.onnx.json": nil}
	for name, text := range clips {
		files[name] = speech.Clip(text)
	}
	err := os.Mkdir(filepath.Join(r.dir, "clips"), 0o755)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(r.dir, name), content, 0o644))
	}
	return err
}

// Close ends the simulation and removes its folder.
func (r *Rig) Close() {
	if r.wall != nil {
		r.wall.Close()
	}
	r.stop()
	r.running.Wait()
	_ = os.RemoveAll(r.dir) // it is in the temporary folder, at worst
}

// makeReference has the model answer away from the board, as on a desk, so that the search begins cool.
func (r *Rig) makeReference(searchPlan string) error {
	path := filepath.Join(r.dir, "desk.toml")
	onDesk := strings.Replace(searchPlan, `"--sim-board", "board/sim"`, `"--sim-token", "100us"`, 1)
	if err := os.WriteFile(path, []byte(onDesk), 0o644); err != nil {
		return err
	}
	_, err := trusted.Make(context.Background(), trusted.Options{Plan: path, Model: filepath.Join(r.dir, "model.gguf")}, io.Discard)
	return err
}
