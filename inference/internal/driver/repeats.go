package driver

import (
	"hash/maphash"
	"sync"

	"edgesoak/trace"
)

// maxRemembered bounds the memory of a run whose every prompt is new, at about 1 MiB.
const maxRemembered = 1 << 16

// sentPrompts remembers the prompts that a server's process has answered. A server that
// drafts tokens may draft them from its earlier answer, which no cache setting prevents.
type sentPrompts struct {
	mu   sync.Mutex
	seen map[uint64]struct{}
}

var promptSeed = maphash.MakeSeed()

// check remembers a prompt that was answered, and marks the row of one that was drafted and is not new.
func (p *sentPrompts) check(call Call, row *trace.Request) {
	if row.FirstTokenMS == nil {
		return
	}
	key := maphash.Bytes(promptSeed, call.Messages) ^ maphash.String(promptSeed, call.Text)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.seen == nil {
		p.seen = map[uint64]struct{}{}
	}
	_, repeated := p.seen[key]
	if row.PromptRepeated = repeated && row.DraftTokens > 0; len(p.seen) < maxRemembered {
		p.seen[key] = struct{}{}
	}
}

func (p *sentPrompts) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.seen)
}
