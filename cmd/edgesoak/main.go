// Command edgesoak tells whether an edge device, with its model, meets the
// limits set for it beforehand, for as long as it has to.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/sys/alarm"
	"edgesoak/internal/sys/procfs"
)

// globals are the flags that every verb takes.
type globals struct {
	sysroot string
}

// check keeps a mistyped sysroot from passing for a board with no sensors.
func (g *globals) check() error {
	if info, err := os.Stat(g.sysroot); g.sysroot != "" && (err != nil || !info.IsDir()) {
		return badInput(fmt.Errorf("--sysroot %s is not a folder", g.sysroot))
	}
	return nil
}

// verbs is filled by each verb's own file, so that a system which can only
// read runs gets only the verbs that build there.
var verbs []func(*globals) *cobra.Command

func main() {
	alarm.UseKernelTimer()
	limitHeap()
	os.Exit(execute(os.Args[1:]))
}

// limitHeap is the program's only setting of the garbage collector. Go lets garbage double the heap,
// which a board that also holds a model may not have room for. With a limit, Go collects more often
// as the heap nears the free memory. The floor is far above what a run needs while it records.
func limitHeap() {
	const floor = 64 << 20
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), max(floor, procfs.MemoryRoom()/4*3)))
}

func execute(args []string) int {
	var flags globals
	root := &cobra.Command{
		Use:   "edgesoak",
		Short: "Acceptance tests for local inference on edge devices",
		Long: "edgesoak loads a local inference server as a product would, records power, heat,\n" +
			"clocks and memory on the same clock as the tokens, and gives a verdict.\n\n" + exitCodeHelp,
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return flags.check() },
	}
	root.PersistentFlags().StringVar(&flags.sysroot, "sysroot", "", "read the board's files (sys/, etc/, var/) under `DIR`")
	for _, verb := range verbs {
		root.AddCommand(verb(&flags))
	}
	root.SetArgs(args)

	command, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return exitOK
	}
	var exit *exitError
	if !errors.As(err, &exit) {
		// Only cobra's own complaints about the command line come without a code.
		fmt.Fprintf(os.Stderr, "edgesoak: %s\nSee '%s --help'.\n", usertext.SafeLines(err.Error()), command.CommandPath())
		return exitUsage
	}
	if exit.cause != nil {
		fmt.Fprintf(os.Stderr, "edgesoak: %s\n", usertext.SafeLines(exit.cause.Error()))
	}
	return exit.code
}
