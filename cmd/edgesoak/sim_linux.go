package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// simulators are the programs that this binary can stand in for. Each takes
// the real program's arguments and returns its exit code.
var simulators = map[string]func(args []string) int{}

func init() { verbs = append(verbs, simVerb) }

// simVerb is how the demo and the tests start a simulated server as a process of its own.
func simVerb(*globals) *cobra.Command {
	programs := strings.Join(slices.Sorted(maps.Keys(simulators)), " or ")
	return &cobra.Command{
		Use:                "sim PROGRAM [ARG...]",
		Long:               "Stand in for PROGRAM, which is " + programs + ". 'edgesoak sim PROGRAM --help' lists its settings.",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               takes(1, many, "a PROGRAM: "+programs),
		RunE: func(command *cobra.Command, args []string) error {
			if args[0] == "--help" || args[0] == "-h" {
				return command.Help()
			}
			simulate, ok := simulators[args[0]]
			if !ok {
				return badInput(fmt.Errorf("there is no simulator of %q; choose %s", args[0], programs))
			}
			return &exitError{code: simulate(args[1:])}
		},
	}
}
