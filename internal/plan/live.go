package plan

import (
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Live says how a run can be watched from afar. It enters neither id.
type Live struct {
	Listen   string // HOST:PORT that serves /metrics
	Textfile string // an absolute path
	// OnEnd is a command, which starts in OnEndDir: by default the folder of the file that names it.
	OnEnd        []string
	OnEndDir     string
	OnEndTimeout time.Duration
}

func readLive(t *table) Live {
	live := Live{
		Listen:       t.text("listen", ""),
		Textfile:     t.absolute("textfile", t.text("textfile", "")),
		OnEnd:        t.command("on_end"),
		OnEndTimeout: t.duration("on_end_timeout", time.Minute, 100*time.Millisecond, time.Hour),
	}
	dir := t.text("on_end_dir", ".")
	t.finish()
	if live.OnEnd != nil {
		live.OnEndDir = filepath.Clean(t.absolute("on_end", dir))
	}
	if live.Listen != "" {
		_, port, err := net.SplitHostPort(live.Listen)
		if number, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || number == 0 {
			t.fault("listen", `%q is not HOST:PORT; write "127.0.0.1:9464" for this board alone, or ":9464" for the whole network`, live.Listen)
		}
	}
	// The file is replaced again and again, so a slip here must not name one that matters.
	if live.Textfile != "" && !strings.HasSuffix(live.Textfile, ".prom") {
		t.fault("textfile", "must name a file that ends in .prom, since node_exporter reads no other")
	}
	return live
}
