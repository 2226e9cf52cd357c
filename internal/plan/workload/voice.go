package workload

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/sentence"
	"edgesoak/trace"
)

// A voice request is one turn with an assistant: a clip is recognised, its words are answered,
// and each sentence of the answer is spoken as soon as it is whole.
var voiceKind = Kind{
	Name:       metrics.KindVoice,
	Keys:       slices.Concat(selectionKeys, []string{"cache", "max_tokens", "length", "sampling", "listen", "speak"}),
	Input:      promptsKey,
	Example:    promptsExample,
	Needs:      `"audio", with no "images" or "messages"`,
	lineKeys:   []string{"audio", "transcript", "system", "max_tokens", "expect", "forbid", "expect_json", "fields"},
	sendsFiles: true,
	fromLine:   readVoice,
	warmup: func(s *Source) script {
		return &voice{clip: transcriptionKind.warmup(s).(*transcription), chat: plainChat(warmupText)}
	},
}

type voice struct {
	clip *transcription
	// chat has the line's settings and checks. Its words are those that are heard, but in a warm-up.
	chat *chat

	player player
	// sentences counts those that were spoken, of which the first was whole at firstSentenceMS.
	sentences       int
	firstSentenceMS float64
	// stage is the one that is to blame if the turn fails now.
	stage string
}

func readVoice(l *line) (script, error) {
	if l.keys["audio"] == nil {
		return nil, nil
	}
	if len(l.keys["images"]) > len("[]") || l.keys["messages"] != nil {
		l.passOver(metrics.KindVoice)
		return nil, nil
	}
	clip, err := readTranscription(l)
	if err != nil {
		return nil, err
	}
	c := &chat{turns: make([]turn, 1)}
	return &voice{clip: clip, chat: c}, l.readChatSettings(c)
}

func (v *voice) asked() string { return v.clip.said }

func (v *voice) describe(p *Prompt) {
	v.chat.describe(p)
	p.Bytes += int32(len(v.clip.said))
}

func (v *voice) request(s *Source, call *inference.Call) (int, error) {
	size, err := v.clip.request(s, call)
	upload := call.Post
	call.Post, call.Spoken = inference.Post{}, true
	call.ListenURL, call.SpeakURL = s.engineURL(s.group.Listen), s.engineURL(s.group.Speak)
	// A product command makes its own request, and is told these.
	call.MaxTokens, call.Sampling = cmp.Or(v.chat.turns[0].maxTokens, call.MaxTokens), merged(call.Sampling, v.chat.turns[0].fields)
	chat := call.Chat
	call.Steps = func(ctx context.Context, row *trace.Request) error {
		v.stage = metrics.StageListen
		heard := s.traffic.Engine(s.group.Listen).Do(ctx, inference.Call{ID: row.ID, Post: upload})
		upload.Files = nil // the clip need not be held while the turn goes on
		row.SentMS, row.Texts = heard.SentMS, heard.Texts
		if err := inference.Failure(heard); err != nil {
			return err
		}
		return v.answer(ctx, s, inference.Call{ID: row.ID, Chat: chat}, heard, row)
	}
	return size, err
}

// answer has the words that were heard answered, and speaks while the answer goes on.
func (v *voice) answer(ctx context.Context, s *Source, call inference.Call, heard trace.Request, row *trace.Request) error {
	if t := &v.chat.turns[0]; !v.clip.warmup {
		t.text = heard.Texts[metrics.Heard]
		t.messages = userTurn(t.text).messages
	}
	if _, err := v.chat.request(s, &call); err != nil {
		return err
	}
	// The first stage that fails ends the other.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	queue := newSentenceQueue()
	call.OnAnswer = queue.add
	var spoken trace.Request
	var speaker sync.WaitGroup
	speaker.Go(func() {
		for next := range queue.sentences {
			// After a failure the queue is still emptied, so that the answer is never held up.
			if spoken.Status == "" || spoken.Status == trace.StatusSuccess {
				spoken = v.speak(ctx, s, call.ID, next)
			}
			if spoken.Status == trace.StatusError {
				stop()
			}
		}
	})
	answered := s.Engine().Do(ctx, call)
	if answered.Status != trace.StatusSuccess {
		stop()
	}
	queue.end(answered.DoneMS, answered.Status == trace.StatusSuccess)
	speaker.Wait()

	*row = answered
	row.ErrorCode, row.Error, row.HTTPStatus = "", "", 0 // these follow from the error that is returned
	row.SentMS, row.DoneMS = heard.SentMS, max(answered.DoneMS, spoken.DoneMS)
	for name, text := range heard.Texts {
		row.SetText(name, text)
	}
	row.SetNumber("spans."+metrics.StageListen, metrics.Between(heard.SentMS, heard.DoneMS))
	if v.player.sounded {
		row.SetNumber("spans."+metrics.StageAnswer, metrics.Between(heard.DoneMS, v.firstSentenceMS))
		row.SetNumber("spans."+metrics.StageSpeak, metrics.Between(v.firstSentenceMS, v.player.firstMS))
		row.SetNumber("sentences", float64(v.sentences))
	}
	return v.outcome(answered, spoken)
}

// speak plays one sentence.
func (v *voice) speak(ctx context.Context, s *Source, id string, next wholeSentence) trace.Request {
	if next.first { // anything before it has turned out to be the model's reasoning
		v.player, v.sentences, v.firstSentenceMS = player{}, 0, next.wholeMS
	}
	v.sentences++
	return s.traffic.Engine(s.group.Speak).Do(ctx, inference.Call{ID: id, Post: v.player.play(next.text)})
}

// outcome blames a failure on its stage. spoken is the last request to speak, if there was any.
func (v *voice) outcome(answered, spoken trace.Request) error {
	v.stage = metrics.StageAnswer
	switch {
	case answered.Status == trace.StatusError:
		return inference.Failure(answered)
	case spoken.Status == trace.StatusError, spoken.Status == trace.StatusCancelled && answered.Status == trace.StatusSuccess:
		v.stage = metrics.StageSpeak
		return inference.Failure(spoken)
	case answered.Status != trace.StatusSuccess:
		return inference.Failure(answered)
	case v.sentences == 0:
		return inference.Faultf(trace.ErrorEmpty, "the answer holds no words to speak")
	}
	return nil
}

func (v *voice) reply(s *Source, row *trace.Request) []Note {
	v.clip.countErrors(row)
	if v.clip.failIfUnheard(row) {
		v.stage = metrics.StageListen
	}
	v.player.fill(row)
	// Of a product command, no other stage is seen to fail.
	if failed := row.Status == trace.StatusError || row.Status == trace.StatusTimeout; failed && v.stage != "" {
		row.SetNumber(metrics.FailedStage, float64(slices.Index(metrics.KindOf(s.group.Kind).Spans, v.stage)+1))
		row.Error = v.stage + ": " + row.Error
	}
	v.chat.sent = 1
	return v.chat.reply(s, row)
}

// sentenceQueue cuts an answer into sentences as it arrives.
type sentenceQueue struct {
	sentences chan wholeSentence
	// start is where the answer begins in the reply, taken is how much of it has been queued, and rest is what has not.
	start, taken int
	rest         []byte
	begun        bool
}

type wholeSentence struct {
	text    string
	wholeMS float64
	first   bool
}

func newSentenceQueue() *sentenceQueue {
	const mostWaiting = 256
	return &sentenceQueue{sentences: make(chan wholeSentence, mostWaiting)}
}

func (q *sentenceQueue) add(reply []byte, start int, arrivedMS float64) {
	if start != q.start {
		q.start, q.taken, q.begun = start, 0, false
	}
	q.rest = reply[start+q.taken:]
	for end := sentence.Next(q.rest); end > 0; end = sentence.Next(q.rest) {
		q.send(q.rest[:end], arrivedMS)
		q.rest, q.taken = q.rest[end:], q.taken+end
	}
}

// end closes the queue. The rest of an answer that is whole is its last sentence.
func (q *sentenceQueue) end(endMS float64, whole bool) {
	if whole {
		q.send(q.rest, endMS)
	}
	close(q.sentences)
}

func (q *sentenceQueue) send(text []byte, wholeMS float64) {
	if spoken := sentence.Spoken(text); spoken != "" {
		q.sentences <- wholeSentence{spoken, wholeMS, !q.begun}
		q.begun = true
	}
}
