// Package bpf holds the eBPF programs. They are assembled at run time around
// the field offsets that tracefs gives, so they need neither BTF nor a compiler.
package bpf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// format is what a tracepoint's format file says.
type format struct {
	id uint64
	// words holds the offset of each field that is four bytes wide.
	words map[string]int16
}

func parseFormat(text string) (format, error) {
	f := format{words: map[string]int16{}}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if id, ok := strings.CutPrefix(line, "ID:"); ok {
			f.id, _ = strconv.ParseUint(strings.TrimSpace(id), 10, 32)
		}
		declaration, layout, _ := strings.Cut(line, ";")
		if !strings.HasPrefix(declaration, "field:") {
			continue
		}
		var offset int16
		var size int
		_, err := fmt.Sscanf(strings.Join(strings.Fields(layout), ""), "offset:%d;size:%d;", &offset, &size)
		if err == nil && size == 4 && offset >= 0 {
			f.words[declaration[strings.LastIndexByte(declaration, ' ')+1:]] = offset
		}
	}
	if f.id == 0 {
		return format{}, errors.New("its format file has no ID")
	}
	return f, nil
}

func (f format) word(name string) (int16, error) {
	offset, ok := f.words[name]
	if !ok {
		return 0, fmt.Errorf("it has no four-byte field %q", name)
	}
	return offset, nil
}
