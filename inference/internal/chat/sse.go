package chat

import (
	"bytes"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// maxEvent bounds one event, and so one line.
const maxEvent = 4 << 20

const byteOrderMark = "\xef\xbb\xbf"

// eventParser cuts a text/event-stream into events, however its bytes are split.
type eventParser struct {
	// emit takes an event's data, which is valid only during the call.
	emit func(data []byte, isError bool) error
	// eachLine makes every line an event's data, as in JSON Lines.
	eachLine bool

	partial []byte // a line whose end has not come
	afterCR bool
	begun   bool

	data    []byte
	hasData bool
	isError bool
	// stray is the first line that is no part of an event stream, for a message.
	stray string
}

func (p *eventParser) feed(input []byte) error {
	for len(input) > 0 {
		if p.afterCR && input[0] == '\n' {
			input = input[1:]
		}
		end := lineEnd(input)
		p.afterCR = end >= 0 && input[end] == '\r'
		if end < 0 {
			p.partial = append(p.partial, input...)
			return checkSize(len(p.partial))
		}
		line := input[:end]
		if len(p.partial) > 0 {
			p.partial = append(p.partial, line...)
			line, p.partial = p.partial, p.partial[:0]
		}
		if err := p.line(line); err != nil {
			return err
		}
		input = input[end+1:]
	}
	return nil
}

// flush emits an event that the stream's end left without its blank line.
func (p *eventParser) flush() error {
	p.afterCR = false
	return p.feed([]byte("\n\n"))
}

func lineEnd(input []byte) int {
	end := bytes.IndexByte(input, '\n')
	if end >= 0 {
		input = input[:end]
	}
	if cr := bytes.IndexByte(input, '\r'); cr >= 0 {
		return cr
	}
	return end
}

func (p *eventParser) line(line []byte) error {
	if !p.begun {
		line, p.begun = bytes.TrimPrefix(line, []byte(byteOrderMark)), true
	}
	if p.eachLine {
		return p.emit(line, false)
	}
	if len(line) == 0 {
		data, hasData, isError := p.data, p.hasData, p.isError
		p.data, p.hasData, p.isError = p.data[:0], false, false
		if !hasData {
			return nil
		}
		return p.emit(data, isError)
	}
	name, value, _ := bytes.Cut(line, []byte{':'})
	value = bytes.TrimPrefix(value, []byte{' '})
	switch string(name) {
	case "error": // llama.cpp's own field, until late 2025
		p.isError = true
		fallthrough
	case "data":
		if p.hasData {
			p.data = append(p.data, '\n')
		}
		p.data, p.hasData = append(p.data, value...), true
	case "event":
		p.isError = string(value) == "error"
	case "", "id", "retry":
	default:
		if p.stray == "" {
			p.stray = wire.Brief(string(line))
		}
	}
	return checkSize(len(p.data))
}

func checkSize(size int) error {
	if size > maxEvent {
		return wire.Faultf(trace.ErrorInvalidBody, "an event is over %d MiB", maxEvent>>20)
	}
	return nil
}
