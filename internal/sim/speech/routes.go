package speech

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"edgesoak/internal/sim/pace"
)

const (
	// Whisper looks at 1,500 frames of 20 ms, unless audio_ctx gives fewer.
	allFrames = 1500
	frameTime = 20 * time.Millisecond

	mostUpload = 32 << 20
	workLoad   = 0.6
)

// Routes answers OpenAI's two audio routes, one request at a time.
type Routes struct {
	// Listen is the time to recognise a clip with the whole audio context, and Speak the time to make a second of audio.
	Listen, Speak time.Duration
	AudioContext  int
	// Mishear holds pairs of a word and what is heard in its place.
	Mishear []string
	// Mute makes all audio silent.
	Mute  bool
	Board *pace.Board

	working sync.Mutex
}

// NewRoutes returns routes at the usual pace.
func NewRoutes(board *pace.Board) *Routes {
	return &Routes{Listen: 200 * time.Millisecond, Speak: 40 * time.Millisecond, Board: board}
}

func (s *Routes) work(cost time.Duration) {
	s.working.Lock()
	defer s.working.Unlock()
	s.Board.Work(time.Now(), cost, workLoad)
	s.Board.SetLoad(0)
}

// Transcribe is quicker with a smaller audio context, and then misses the end of a long clip.
func (s *Routes) Transcribe(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, mostUpload)
	file, _, err := r.FormFile("file")
	var clip []byte
	if err == nil {
		clip, err = io.ReadAll(file)
	}
	if err != nil {
		s.work(0)
		http.Error(w, "Invalid request", http.StatusBadRequest)
		return
	}
	asked, _ := strconv.Atoi(r.FormValue("audio_ctx")) // without it, the server's own counts
	frames := time.Duration(min(cmp.Or(max(asked, 0), s.AudioContext, allFrames), allFrames))
	s.work(s.Listen * frames / allFrames)
	reply(w, map[string]string{"text": " " + strings.NewReplacer(s.Mishear...).Replace(hear(clip, frames*frameTime)) + "\n"})
}

// Stream speaks as OpenAI's route does: the header comes at once, and the audio word by word.
func (s *Routes) Stream(w http.ResponseWriter, r *http.Request) {
	var question struct{ Input string }
	if json.NewDecoder(r.Body).Decode(&question) != nil || question.Input == "" {
		http.Error(w, "input is missing", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "audio/wav")
	_, _ = w.Write(header(math.MaxUint32)) // a client that has left is seen below
	for word := range strings.SplitAfterSeq(question.Input, " ") {
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		_, _ = w.Write(s.say(word))
	}
}

// synthesize speaks as Piper does: the whole file comes at the end.
func (s *Routes) synthesize(w http.ResponseWriter, r *http.Request) {
	var question struct{ Text string }
	if json.NewDecoder(r.Body).Decode(&question) != nil || question.Text == "" {
		http.Error(w, "No text provided", http.StatusInternalServerError)
		return
	}
	samples := s.say(question.Text)
	_, _ = w.Write(append(header(uint32(len(samples))), samples...)) // the client may have left
}

func (s *Routes) say(text string) []byte {
	s.work(time.Duration(float64(s.Speak) * float64(len(text)) * byteTime.Seconds()))
	samples := hum(text)
	if s.Mute {
		clear(samples)
	}
	return samples
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}
