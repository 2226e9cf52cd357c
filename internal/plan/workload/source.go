package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// Traffic is what the groups of one run share.
type Traffic struct {
	// Engine returns one of the run's servers, for a request that makes its own calls.
	// It is nil while the plan is only being checked, and nothing is sent.
	Engine func(name string) *inference.Server

	inputs *Inputs
	seed   int64
	trial  bool

	conversations atomic.Int64
	longAnswers   sync.Map // a count for each group's name
	// These two are filled in before the first group, and only read afterwards.
	tokens  map[countKey]int
	lengths map[string][]int // of each group's made-up prompts, in bytes
}

// NewTraffic returns the traffic of one run. A trial sends only each group's longest and first prompts.
func NewTraffic(inputs *Inputs, seed int64, trial bool) *Traffic {
	return &Traffic{inputs: inputs, seed: seed, trial: trial, tokens: map[countKey]int{}, lengths: map[string][]int{}}
}

// Source hands out the prompts of one group. It is safe for concurrent use.
type Source struct {
	traffic    *Traffic
	group      manifest.Group
	selection  Selection
	imageBytes int64 // of the prompt with the most

	mu     sync.Mutex
	cycle  promptCycle
	dealt  int64
	replay []int32 // the prompts in the order of their times
	firsts map[string]any
	// vectors holds the start of the text behind each of the latest embeddings, by the vector's hash.
	vectors map[uint64][]rune
}

// Source returns a group's prompts, from the first on. The plan has checked that there are some.
func (t *Traffic) Source(group manifest.Group) *Source {
	s := &Source{traffic: t, group: group, selection: t.inputs.Select(group), firsts: map[string]any{}}
	s.cycle = newPromptCycle(s.selection, group, t.trial)
	if metrics.KindOf(group.Kind).Streams && s.selection.Count(func(p Prompt) bool { return p.flags&hasImages != 0 }) > 0 {
		s.imageBytes = t.inputs.Prompts.images.mostBytes
	}
	return s
}

// Engine returns the group's own server. Only the Steps of a call may ask.
func (s *Source) Engine() *inference.Server { return s.traffic.Engine(s.group.Engine) }

// engineURL is "" for no engine, and while the plan is only being checked.
func (s *Source) engineURL(name string) string {
	if name == "" || s.traffic.Engine == nil {
		return ""
	}
	return s.traffic.Engine(name).URL()
}

// Form words what a server must be able to take from the group, such as "chat with images".
func (s *Source) Form() string {
	if s.HasImages() {
		return s.group.Kind + " with images"
	}
	if engines := s.group.Engines(); len(engines) > 1 {
		return s.group.Kind + " through " + strings.Join(engines, ", ")
	}
	return s.group.Kind
}

// HasImages reports whether any prompt of the group has an image.
func (s *Source) HasImages() bool { return s.imageBytes > 0 }

// FileTime is how long a slow board may need to read and encode the files of one request.
func (s *Source) FileTime() time.Duration {
	const bytesPerSecond = 10 << 20
	size := s.imageBytes
	if s.selection.Len() > 0 && s.selection.kind.sendsFiles {
		size += s.traffic.inputs.Prompts.attached.mostBytes
	}
	return time.Duration(size) * time.Second / bytesPerSecond
}

// Arrivals returns how many prompts make so many requests, where a conversation makes several.
func (s *Source) Arrivals(requests int) (arrivals int) {
	if s.group.Turns == 0 {
		return requests
	}
	for cycle := newPromptCycle(s.selection, s.group, s.traffic.trial); requests > 0; arrivals++ {
		requests -= max(int(s.selection.set.prompts[cycle.next()].Turns), 1)
	}
	return arrivals
}

// Client is one user. It sends one request at a time, and keeps a conversation between them.
type Client struct {
	source *Source
	// pinned is the prompt to send next in place of the source's own choice.
	pinned *int32

	script       script
	id           string
	index        int32
	n            int64
	turn, turns  int
	conversation string
	nonce        uint32
}

// Client returns a new user of the group.
func (s *Source) Client() *Client { return &Client{source: s} }

// Times returns the times of a replay from the group's start, in order.
func (s *Source) Times() []time.Duration {
	var times []time.Duration
	for _, index := range s.replayOrder() {
		times = append(times, s.selection.set.prompts[index].at())
	}
	return times
}

// ClientAt returns the user who arrives at the n-th of [Source.Times].
func (s *Source) ClientAt(n int) *Client {
	order := s.replayOrder()
	return &Client{source: s, pinned: &order[n%len(order)]}
}

func (s *Source) replayOrder() []int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if prompts := s.selection.set.prompts; s.replay == nil {
		s.replay = slices.Clone(s.selection.indexes)
		slices.SortStableFunc(s.replay, func(a, b int32) int { return cmp.Compare(prompts[a].AtS, prompts[b].AtS) })
	}
	return s.replay
}

// deal picks a client's next prompt, and tells how many came before it.
func (s *Source) deal(pinned *int32) (index int32, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dealt++; pinned != nil {
		return *pinned, s.dealt - 1
	}
	return s.cycle.next(), s.dealt - 1
}

// first returns the first value that any reply of the group gave under a name.
func (s *Source) first(name string, value any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, seen := s.firsts[name]; !seen {
		s.firsts[name] = value
	}
	return s.firsts[name]
}

// Request is one request, ready to be sent.
type Request struct {
	Call            inference.Call
	PromptID, Class string
	Bytes           int // of the text in it
	// InputTokens is set if the server counted the prompt before the run.
	InputTokens *int
	// ConversationID and ConversationTurn are set in a conversation.
	ConversationID   string
	ConversationTurn int
	// Err is set if an input file has gone or changed since the plan was read.
	// Nothing can be sent then, and the device is not to blame.
	Err error

	source *Source
	script script
	client *Client // nil for a request that enters no figure
}

// InConversation reports whether the client's next request is a later turn of a conversation.
func (c *Client) InConversation() bool { return c.turn < c.turns }

// Next returns the client's next turn, or else the group's next prompt. Its
// outcome must go to [Request.Finish] before Next is called again.
func (c *Client) Next() Request {
	s := c.source
	if !c.InConversation() {
		if err := c.begin(); err != nil {
			return Request{PromptID: c.id, Err: err}
		}
	}
	r := s.request(c.script, c.id, c.n)
	r.client, r.Class = c, s.selection.Class(s.selection.set.prompts[c.index])
	if c.turn++; c.conversation != "" {
		r.ConversationID, r.ConversationTurn = c.conversation, c.turn
		r.Call.Conversation, r.Call.FollowUp, r.Call.Nonce = c.conversation, c.turn > 1, c.nonce
	}
	if tokens, counted := s.traffic.tokens[s.countKey(c.index)]; counted && c.turn == 1 && s.selection.FromFile {
		r.InputTokens = &tokens
	}
	if r.Err != nil {
		c.turns = 0
	}
	return r
}

func (c *Client) begin() (err error) {
	s := c.source
	index, n := s.deal(c.pinned)
	*c = Client{source: s, index: index, n: n}
	if c.id, c.script, err = s.open(index, n); err != nil {
		return err
	}
	if c.turns = int(s.selection.set.prompts[index].Turns); c.turns > 0 {
		c.conversation, c.nonce = fmt.Sprintf("c%06d", s.traffic.conversations.Add(1)), rand.Uint32()|1
	}
	if s.group.Cold {
		c.turns = 0 // each request meets a new server, so only a first turn is a cold start
	}
	return nil
}

func (s *Source) open(index int32, n int64) (id string, _ script, err error) {
	return s.selection.set.open(s.selection.kind, int(index), n)
}

// request builds the next call of the group's n-th prompt.
func (s *Source) request(script script, id string, n int64) Request {
	r := Request{PromptID: id, source: s, script: script}
	r.Call.Timeout = trace.Duration(s.group.TimeoutMS)
	r.Call.Chat = inference.Chat{
		MaxTokens:   s.group.MaxTokens,
		FixedLength: s.group.FixedLength,
		Sampling:    s.group.Sampling,
		Seed:        s.traffic.seed + n,
		Cache:       s.group.Cache,
	}
	r.Bytes, r.Err = script.request(s, &r.Call)
	return r
}

// unmeasured returns the first request of a prompt, for a warm-up or a count.
func (s *Source) unmeasured(index int32) Request {
	id, script, err := s.open(index, 0)
	if err != nil {
		return Request{PromptID: id, Err: err}
	}
	r := s.request(script, id, 0)
	r.Class = s.selection.Class(s.selection.set.prompts[index])
	return r
}

// Warmups returns requests that do not flatter the group, to try in turn until
// one is answered. A prompt that the server refuses is for the group's figures to show.
func (s *Source) Warmups() []Request {
	const mostTried = 16
	if warmup := s.selection.kind.warmup; warmup != nil {
		return []Request{s.request(warmup(s), "warmup", 0)}
	}
	var requests []Request
	for _, index := range s.selection.indexes[:min(s.selection.Len(), mostTried)] {
		requests = append(requests, s.unmeasured(index))
	}
	return requests
}

// Primer returns the request that puts the prompt of a cache-hit group in the cache.
func (s *Source) Primer() Request { return s.unmeasured(s.selection.longest()) }

// Finish completes the record of a request that was sent: it adds what is known
// of the prompt, checks the reply, and moves its conversation on or ends it.
func (r Request) Finish(row *trace.Request) []Note {
	row.PromptID, row.Class, row.PromptBytes = r.PromptID, r.Class, r.Bytes
	row.ConversationID, row.ConversationTurn = r.ConversationID, r.ConversationTurn
	notes := r.script.reply(r.source, row)
	row.InputTokens = cmp.Or(row.InputTokens, r.InputTokens)
	if c := r.client; c != nil {
		// A user who gave up, or a run that was stopped, is no failure.
		if row.Status != trace.StatusSuccess && row.Status != trace.StatusCancelled {
			row.UnsentTurns = max(c.turns-c.turn, 0)
		}
		if row.Status != trace.StatusSuccess || !c.InConversation() {
			c.script, c.turns = nil, 0
		}
	}
	r.source.keepTexts(row)
	return notes
}
