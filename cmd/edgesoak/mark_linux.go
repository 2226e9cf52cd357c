package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"edgesoak/internal/run/product"
	"edgesoak/trace"
)

func init() { verbs = append(verbs, markVerb) }

func markVerb(*globals) *cobra.Command {
	var socket, request string
	command := &cobra.Command{
		Use: "mark (first-visible | first-audio | speech-end | heard TEXT |\n" +
			"    begin NAME | end NAME | span NAME START_NS END_NS | tokens OUTPUT [INPUT] | frame TASK)",
		Short: "Report first text or sound, a span or a frame from the product's own script",
		Long: "mark tells a run what the product has just done for a request, stamped with\n" +
			"CLOCK_MONOTONIC. Outside a run, where " + product.EnvMarkSocket + " is not set, it\n" +
			"does nothing, so the same script can ship. 'mark frame TASK' says that a [[background]] task\n" +
			"has finished a frame. It finds the run by itself, for a task that edgesoak only watches.",
		Example:   "  edgesoak mark begin retrieval\n  edgesoak mark end retrieval\n  edgesoak mark first-visible\n  edgesoak mark frame camera",
		ValidArgs: []string{"first-visible", "first-audio", "speech-end", "heard", "begin", "end", "span", "tokens", "frame"},
		Args:      takes(1, many, "a mark: first-visible, first-audio, speech-end, heard, begin, end, span, tokens or frame"),
		RunE: func(_ *cobra.Command, args []string) error {
			now := strconv.FormatInt(trace.NewClock().OriginNS(), 10)
			if args[0] == "frame" {
				return markFrame(cmp.Or(socket, os.Getenv(product.EnvMarkSocket)), args[1:], now)
			}
			// These take the time from here, so the socket's own forms would mislead.
			wordsOf := map[string]int{"first-visible": 1, "first-audio": 1, "speech-end": 1, "begin": 2, "end": 2}
			if words, stamped := wordsOf[strings.ReplaceAll(args[0], "_", "-")]; stamped {
				if len(strings.Fields(strings.Join(args, " "))) != words {
					return errors.New("first-visible stands alone, as do first-audio and speech-end, and begin and end take one name without spaces")
				}
				args = append(args, now)
			}
			socket, request = cmp.Or(socket, os.Getenv(product.EnvMarkSocket)), cmp.Or(request, os.Getenv(product.EnvRequestID))
			line := cmp.Or(request, "-") + " " + strings.Join(strings.Fields(strings.Join(args, " ")), " ") // what was heard may have several lines
			if err := product.CheckMark(line); err != nil {
				return fmt.Errorf("that is not a mark: %w", err)
			}
			if socket == "" {
				return nil
			}
			if request == "" {
				return badInput(errors.New("which request? Give --request, or set " + product.EnvRequestID))
			}
			if err := product.SendMark(socket, line); err != nil {
				return setupFailed(fmt.Errorf("send the mark: %w", err))
			}
			return nil
		},
	}
	command.Flags().StringVar(&request, "request", "", "the request's `ID` (default $"+product.EnvRequestID+")")
	command.Flags().StringVar(&socket, "socket", "", "the mark socket's `PATH` (default $"+product.EnvMarkSocket+")")
	return command
}

func markFrame(socket string, args []string, now string) error {
	if len(args) != 1 || len(strings.Fields(args[0])) != 1 {
		return errors.New("frame takes the name of a [[background]] task, as in: edgesoak mark frame camera")
	}
	err := product.SendMark(cmp.Or(socket, product.DefaultMarkSocket()), args[0]+" frame "+now)
	noRun := socket == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED))
	if err != nil && !noRun {
		return setupFailed(fmt.Errorf("send the mark: %w", err))
	}
	return nil
}
