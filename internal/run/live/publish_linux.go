package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"edgesoak/internal/plan"
	"edgesoak/internal/sys/alarm"
)

const textfileEvery = 2 * time.Second

// Publisher shows a monitor's metrics where a plan asks for them.
type Publisher struct {
	// Monitor is nil if the plan asks for none.
	Monitor *Monitor

	say      func(string)
	server   *server
	textfile string
	text     []byte
	// stopWriting ends the goroutine that keeps the textfile, which then closes written.
	stopWriting context.CancelFunc
	written     chan struct{}
}

// Publish opens the port and writes the textfile for the first time.
func Publish(settings plan.Live, say func(string)) (*Publisher, error) {
	p := &Publisher{say: say, textfile: settings.Textfile}
	if settings.Listen == "" && settings.Textfile == "" {
		return p, nil
	}
	p.Monitor = &Monitor{}
	if settings.Listen != "" {
		listener, err := listen(settings.Listen)
		if err != nil {
			return nil, err
		}
		p.server = serve(listener, p.Monitor)
	}
	if p.textfile != "" {
		if err := p.writeTextfile(); err != nil {
			p.closePort()
			return nil, badTextfile(err)
		}
		ctx, stop := context.WithCancel(context.Background())
		p.stopWriting, p.written = stop, make(chan struct{})
		go p.keepTextfile(ctx)
	}
	return p, nil
}

// Check reports what would keep [Publish] from starting, and publishes nothing.
func Check(settings plan.Live) (err error) {
	if settings.Listen != "" {
		var listener net.Listener
		if listener, err = listen(settings.Listen); err == nil {
			listener.Close()
		}
	}
	if settings.Textfile == "" {
		return err
	}
	file, fileErr := createBeside(settings.Textfile)
	if fileErr != nil {
		return errors.Join(err, badTextfile(fileErr))
	}
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

func listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("live.listen: %w; choose a free port at one of this board's addresses", err)
	}
	return listener, nil
}

func badTextfile(err error) error {
	return fmt.Errorf("live.textfile: %w; name a file in a folder that exists and can be written", err)
}

// createBeside makes the file that is to replace path.
func createBeside(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a folder or a device", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".edgesoak-*.tmp")
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	return file, nil
}

func (p *Publisher) keepTextfile(ctx context.Context) {
	defer close(p.written)
	ticks, stop := alarm.Every(textfileEvery)
	defer stop()
	for told, last := false, false; !last; {
		select {
		case <-ticks:
		case <-ctx.Done():
			last = true
		}
		if err := p.writeTextfile(); err != nil && !told {
			told = true
			p.say(fmt.Sprintf("live.textfile: %v; the run goes on", err))
		}
	}
}

// writeTextfile replaces the file in one step. It does not sync, which would wear the card for nothing.
func (p *Publisher) writeTextfile() error {
	file, err := createBeside(p.textfile)
	if err != nil {
		return err
	}
	p.text = p.Monitor.appendText(p.text[:0])
	_, err = file.Write(p.text)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), p.textfile)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// End publishes the verdict, and gives a regular scraper the time to fetch the
// final counts. Whoever has stopped the run by ending ctx is kept waiting less.
func (p *Publisher) End(ctx context.Context, verdict string) {
	if p == nil || p.Monitor == nil {
		return
	}
	p.Monitor.end(verdict)
	if p.stopWriting != nil {
		p.stopWriting()
		select {
		case <-p.written:
		case <-time.After(10 * time.Second): // its disk hangs
		}
	}
	if p.server != nil {
		p.awaitScrape(ctx)
	}
	p.closePort()
}

func (p *Publisher) awaitScrape(ctx context.Context) {
	// Prometheus scrapes once a minute by default.
	const longest, longestWhenStopped, slack = 65 * time.Second, 3 * time.Second, 3 * time.Second
	ended := time.Now()
	scraped, interval := p.server.latest()
	wait := min(scraped.Add(interval+slack).Sub(ended), longest)
	if interval <= 0 || wait <= 0 {
		return
	}
	if wait > 2*slack && ctx.Err() == nil {
		p.say(fmt.Sprintf("waiting up to %v for /metrics to be fetched once more", wait.Round(time.Second)))
	}
	for scraped.Before(ended) && time.Since(ended) < wait && (ctx.Err() == nil || time.Since(ended) < longestWhenStopped) {
		time.Sleep(20 * time.Millisecond)
		scraped, _ = p.server.latest()
	}
}

func (p *Publisher) closePort() {
	if p.server != nil {
		p.server.http.Close()
	}
}
