package selftest

import (
	"bufio"
	"context"
	"io"
	"time"

	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// vendorTools each fill a Tool until ctx ends.
var vendorTools = []struct {
	name  string
	watch func(ctx context.Context, clock trace.Clock, tool *Tool) error
}{{"tegrastats", watchTegrastats}, {"vcgencmd", watchVcgencmd}}

const toolOutputBytes = 4096

func watchTegrastats(ctx context.Context, clock trace.Clock, tool *Tool) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	process, err := child.Start(child.Spec{Command: []string{tool.Name, "--interval", "500"}, Stdout: writer})
	if err != nil {
		return err
	}
	go func() {
		select {
		case <-ctx.Done():
			process.Stop(time.Second)
		case <-process.Done():
		}
		writer.Close()
	}()
	lines := bufio.NewScanner(reader)
	for lines.Scan() {
		tool.add(clock.Now(), parseTegrastats(lines.Text()))
	}
	reader.Close()
	process.Stop(time.Second)
	if ctx.Err() == nil {
		tool.Fault = "it ended early: " + process.Exit().String()
	}
	return lines.Err()
}

func watchVcgencmd(ctx context.Context, clock trace.Clock, tool *Tool) error {
	for sleep(ctx, time.Second) {
		for _, command := range [][]string{{tool.Name, "measure_temp"}, {tool.Name, "measure_clock", "arm"}} {
			result, err := child.Run(ctx, child.Spec{Command: command}, toolOutputBytes)
			if ctx.Err() != nil {
				return nil
			}
			if err != nil {
				return err
			}
			tool.add(clock.Now(), parseVcgencmd(string(result.Stdout)))
		}
	}
	return nil
}
