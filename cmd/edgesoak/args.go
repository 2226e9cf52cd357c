package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"edgesoak/internal/plan"
)

const many = math.MaxInt

// takes checks the number of a verb's arguments, and says what they should be.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s needs %s", command.Name(), what)
		case len(args) > most:
			return fmt.Errorf("%s takes %s; %q is one too many", command.Name(), what, args[most])
		}
		return nil
	}
}

// takesChoice allows nothing, or one of the verb's ValidArgs.
func takesChoice(command *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) == 1 && slices.Contains(command.ValidArgs, args[0]) {
		return nil
	}
	return fmt.Errorf("%s takes one of %s, not %q", command.Name(), strings.Join(command.ValidArgs, ", "), strings.Join(args, " "))
}

// durationFlag takes what a plan takes for a duration.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	value, ok := plan.ParseDuration(text)
	if !ok {
		return errors.New("give a time with its unit, such as 400ms, 90s, 1h30m or 2d")
	}
	*d = durationFlag(value)
	return nil
}

func (d *durationFlag) String() string {
	if *d == 0 {
		return "" // so that the help shows no default
	}
	return time.Duration(*d).String()
}

func (*durationFlag) Type() string { return "duration" }
