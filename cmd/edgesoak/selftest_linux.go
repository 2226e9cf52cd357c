package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/selftest"
	"edgesoak/internal/plan"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/sim/thermal"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/fileio"
)

func init() { verbs = append(verbs, selftestVerb) }

func selftestVerb(global *globals) *cobra.Command {
	const shortest, longest = 5 * time.Second, 30 * time.Minute
	var asJSON bool
	var site, out string
	duration := selftest.UsualDuration
	command := &cobra.Command{
		Use:   "selftest [PLAN]",
		Short: "Check in a minute that each sensor and meter follows a known load",
		Long: "Selftest idles, loads every core in three pulses, and idles again. It stops early if the board is hot.\n" +
			"Then it says whether the watts, temperatures and clocks rose as they must, and whether tegrastats or\n" +
			"vcgencmd agrees. A PLAN adds its meters, probes and max_temperature_c; nothing else in it is run or set.\n" +
			"It exits 4 if a check fails. For a bug report it writes one file, with no serial number or host name.",
		Args: takes(0, 1, "one PLAN"),
		RunE: func(command *cobra.Command, args []string) error {
			if duration < shortest || duration > longest {
				return badInput(fmt.Errorf("--duration is %v; it must be from %v to %v", duration, shortest, longest))
			}
			p, err := plan.LoadForRecord(append(args, "")[0], plan.Options{Site: site})
			if err != nil {
				return badInput(err)
			}
			return runSelftest(command.Context(), selftest.Options{Sysroot: global.sysroot, Plan: p, Duration: duration}, out, asJSON)
		},
	}
	set := command.Flags()
	set.BoolVar(&asJSON, "json", false, "print JSON")
	set.StringVar(&site, "site", "", "take this device's meters, probes and limits from `FILE`")
	set.StringVar(&out, "out", ".", "write the file for a bug report into `DIR`")
	set.Var((*durationFlag)(&duration), "duration", "take `D` in all; a slow meter needs longer pulses")
	return command
}

// runSelftest holds the board, as a run does: each would spoil the other's readings.
func runSelftest(ctx context.Context, options selftest.Options, out string, asJSON bool) error {
	user, err := child.LookupUser("")
	if err != nil {
		return setupFailed(err)
	}
	ctx, claim, err := headless.Begin(ctx, headless.Options{Sysroot: options.Sysroot, OwnerUID: user.UID, NoRun: true})
	if err != nil {
		return setupFailed(err)
	}
	defer claim.End("", nil)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()

	options.Load, options.VendorTools = selftest.Burn, true
	if thermal.IsAt(options.Sysroot) {
		options.VendorTools = false // they would tell of the real board
		options.Load = func(ctx context.Context) {
			defer thermal.LoadFully(options.Sysroot)()
			selftest.Burn(ctx)
		}
	}
	console := newConsole()
	console.say(fmt.Sprintf("Loading every core in pulses for %v. Leave the board alone meanwhile.", options.Duration))
	options.Stage = func(stage string) {
		claim.Update(func(status *headless.Status) { status.Phase = "selftest, " + stage })
		console.say(stage)
	}
	record, err := selftest.Measure(ctx, options)
	console.clear()
	if ctx.Err() != nil {
		return &exitError{exitInconclusive, fmt.Errorf("the selftest did not finish, so nothing was judged: %w", err)}
	}
	if err != nil {
		return setupFailed(err)
	}

	checks := selftest.Judge(record)
	file, saveErr := saveSelftest(record, checks, options.Sysroot, out)
	if err := printSelftest(record, checks, file, asJSON); err != nil {
		return setupFailed(err)
	}
	if failed := selftest.Count(checks, selftest.Fail); failed > 0 {
		return setupFailed(errors.Join(fmt.Errorf("the selftest failed %d of its %d checks", failed, len(checks)), saveErr))
	}
	if saveErr != nil { // the board has passed all the same
		fmt.Fprintf(os.Stderr, "edgesoak: %s\n", usertext.SafeLine(saveErr.Error()))
	}
	return nil
}

func saveSelftest(record *selftest.Record, checks []selftest.Check, sysroot, dir string) (string, error) {
	path := filepath.Join(dir, time.Now().UTC().Format("selftest-20060102T150405Z")+".tar.gz")
	bundle, err := selftest.Bundle(record, checks, sysroot, version)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = fileio.Write(path, bundle)
	}
	if err != nil {
		return "", fmt.Errorf("the file for a bug report was not written: %w; give --out a folder that can be written", err)
	}
	return path, nil
}

func printSelftest(record *selftest.Record, checks []selftest.Check, file string, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(struct {
			Checks    []selftest.Check `json:"checks"`
			Simulated bool             `json:"simulated"`
			File      string           `json:"file,omitempty"`
		}{checks, record.Simulated, file})
	}
	text := selftest.Text(checks, record.Simulated)
	if file != "" {
		text += "For a bug report, send " + usertext.SafeLine(file) + ". It holds no serial number or host name.\n"
	}
	_, err := fmt.Print(text)
	return err
}
