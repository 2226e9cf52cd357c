package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
)

// simulators are the programs that this binary can stand in for. Each takes
// the real program's arguments and returns its exit code.
var simulators = map[string]func(args []string) int{}

func init() { verbs = append(verbs, simVerb) }

// simVerb is how the demo and the tests start a simulated server as a process of its own.
func simVerb(*globals) *cobra.Command {
	return &cobra.Command{
		Use:                "sim PROGRAM [ARG...]",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			simulate, ok := simulators[args[0]]
			if !ok {
				return badInput(fmt.Errorf("no simulator of %q; there are %v", args[0], slices.Sorted(maps.Keys(simulators))))
			}
			return &exitError{code: simulate(args[1:])}
		},
	}
}
