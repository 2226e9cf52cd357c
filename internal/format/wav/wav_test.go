package wav

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func numbers(values ...any) (out []byte) {
	for _, value := range values {
		out, _ = binary.Append(out, binary.LittleEndian, value)
	}
	return out
}

func chunk(id string, body []byte) []byte {
	return slices.Concat([]byte(id), numbers(uint32(len(body))), body, make([]byte, len(body)%2))
}

func file(chunks ...[]byte) []byte {
	return chunk("RIFF", slices.Concat([]byte("WAVE"), slices.Concat(chunks...)))
}

func layout(encoding, channels uint16, rate uint32, bits uint16, more ...any) []byte {
	frame := channels * bits / 8
	return chunk("fmt ", append(numbers(encoding, channels, rate, rate*uint32(frame), frame, bits), numbers(more...)...))
}

func samples(n int, value any) []byte { return chunk("data", slices.Repeat(numbers(value), n)) }

// stating gives the head of a data chunk that claims a size.
func stating(size uint32) []byte { return append([]byte("data"), numbers(size)...) }

var (
	mono  = layout(1, 1, 16000, 16)
	tenth = slices.Repeat(numbers(int16(-900)), 1600) // of a second, in mono
)

// recordings each last a tenth of a second.
var recordings = map[string][]byte{
	"plain":        file(mono, chunk("data", tenth)),
	"telephone":    file(layout(1, 1, 8000, 8), samples(800, uint8(140))),
	"24-bit":       file(layout(1, 2, 48000, 24), samples(9600, [3]byte{0, 0, 9})),
	"float":        file(layout(3, 2, 44100, 32, uint16(0)), chunk("fact", numbers(uint32(4410))), samples(8820, float32(0.2))),
	"double":       file(layout(3, 1, 8000, 64), samples(800, 0.2)),
	"extensible":   file(layout(0xfffe, 1, 16000, 32, [8]byte{22}, uint16(3), [14]byte{}), samples(1600, float32(1))),
	"other chunks": file(chunk("JUNK", []byte("odd")), mono, chunk("LIST", []byte("INFOdata")), chunk("data", tenth), chunk("id3 ", tenth)),
	"from a pipe":  slices.Concat([]byte("RIFF\xff\xff\xff\xffWAVE"), mono, stating(math.MaxUint32), tenth),
	"stopped":      slices.Concat(file(mono), stating(1<<31), tenth),
}

func TestWhatRecordersSaveIsReadWholeAndInAnyPieces(t *testing.T) {
	for name, data := range recordings {
		if clip, err := Inspect(data); err != nil || clip != (Clip{Length: 100 * time.Millisecond}) {
			t.Errorf("%s: %+v, %v", name, clip, err)
		}
		for _, size := range []int{1, 7, 44, len(data)} {
			var stream Stream
			var sum time.Duration
			for piece := range slices.Chunk(data, size) {
				longer, err := stream.Add(piece)
				if sum += longer; err != nil {
					t.Fatalf("%s in pieces of %d: %v", name, size, err)
				}
			}
			if sum != 100*time.Millisecond || !stream.HasSound() || stream.Missing() != 0 {
				t.Errorf("%s in pieces of %d: %v, sound %v", name, size, sum, stream.HasSound())
			}
		}
	}
}

func TestAStreamedHeaderIsNoAudioAndMayStateNoLength(t *testing.T) {
	var stream Stream
	if longer, err := stream.Add(append(file(mono), stating(0)...)); longer != 0 || err != nil {
		t.Errorf("the header plays for %v, %v", longer, err)
	}
	if longer, err := stream.Add(tenth); longer != 100*time.Millisecond || err != nil {
		t.Errorf("the samples play for %v, %v", longer, err)
	}
}

func TestAStreamMayHoldMoreOrLessThanItsHeaderStates(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		data            []byte
		length, missing time.Duration
	}{
		"a file for each phrase": {slices.Concat(recordings["plain"], recordings["24-bit"], recordings["telephone"]), 300 * ms, 0},
		"the first piece's size": {slices.Concat(recordings["plain"], tenth), 200 * ms, 0},
		"each with tags":         {slices.Concat(recordings["other chunks"], recordings["other chunks"]), 200 * ms, 0},
		"an hour, to be safe":    {slices.Concat(file(mono), stating(3600*32000), tenth), 100 * ms, 0},
		"cut short":              {slices.Concat(file(mono), stating(32000), tenth), 100 * ms, 900 * ms},
	} {
		for _, size := range []int{1, 7, len(c.data)} {
			var stream Stream
			for piece := range slices.Chunk(c.data, size) {
				if _, err := stream.Add(piece); err != nil {
					t.Fatalf("%s in pieces of %d: %v", name, size, err)
				}
			}
			if stream.Length() != c.length || stream.Missing() != c.missing {
				t.Errorf("%s in pieces of %d: %v, and %v missing", name, size, stream.Length(), stream.Missing())
			}
		}
	}
}

func TestASecondHeaderIsNoAudio(t *testing.T) {
	head, quiet := append(file(mono), stating(0)...), make([]byte, len(tenth))
	for _, pieces := range [][][]byte{{head, head, quiet}, {slices.Concat(head, quiet[:800], head, quiet[800:])}} {
		var stream Stream
		for _, piece := range pieces {
			if _, err := stream.Add(piece); err != nil {
				t.Fatal(err)
			}
		}
		if stream.Length() != 100*time.Millisecond || stream.HasSound() {
			t.Errorf("in %d pieces: %v, sound %v", len(pieces), stream.Length(), stream.HasSound())
		}
	}
}

func TestSoundBeyondTheStatedLengthIsSurplus(t *testing.T) {
	for name, c := range map[string]struct {
		after []byte
		want  time.Duration
	}{
		"more samples": {slices.Concat(tenth, tenth), 200 * time.Millisecond},
		"another file": {file(mono, samples(3200, int16(900))), 200 * time.Millisecond},
		"a picture":    {chunk("id3 ", slices.Concat(tenth, tenth)), 0},
		"padding":      {make([]byte, 8<<10), 0},
	} {
		clip, err := Inspect(slices.Concat(recordings["plain"], c.after))
		if err != nil || clip.Surplus.Round(10*time.Millisecond) != c.want {
			t.Errorf("%s: %+v, %v", name, clip, err)
		}
	}
}

func TestSilence(t *testing.T) {
	for name, data := range map[string][]byte{
		"zeros":        file(mono, samples(160, int16(0))),
		"dither":       file(mono, samples(80, [2]int16{3, -3})),
		"8-bit":        file(layout(1, 1, 8000, 8), samples(80, uint8(128))),
		"not a number": file(layout(3, 1, 8000, 32), samples(80, float32(math.NaN()))),
	} {
		if clip, err := Inspect(data); !clip.Silent || err != nil {
			t.Errorf("%s: %+v, %v", name, clip, err)
		}
	}
}

func TestWhatCannotBePlayedIsNamed(t *testing.T) {
	for says, data := range map[string][]byte{
		"is empty":                nil,
		"holds no samples":        file(mono, chunk("data", nil)),
		"ends before its samples": recordings["plain"][:30],
		"states no samples":       slices.Concat(file(mono), stating(0), tenth, tenth),
		"MP3":                     []byte("ID3\x04 and a title"),
		"not WAV (it begins":      slices.Repeat(numbers(int16(-1)), 20),
		"FLAC":                    []byte("fLaC and so on"),
		"M4A":                     []byte("\x00\x00\x00\x1cftypM4A "),
		`begins with "<html>`:     []byte("<html>Not found</html>"),
		"not PCM or float":        file(layout(7, 1, 8000, 8), chunk("data", tenth)),
		"damaged header":          file(layout(1, 0, 8000, 16), chunk("data", tenth)),
		"0 samples a second":      file(layout(1, 1, 0, 16), chunk("data", tenth)),
		"does not say how":        file(chunk("data", tenth)),
	} {
		if _, err := Inspect(data); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func FuzzWAV(f *testing.F) {
	for _, data := range recordings {
		f.Add(data[:120], uint8(50))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var stream Stream
		for piece := range slices.Chunk(data, int(size)+1) {
			if longer, err := stream.Add(piece); err != nil {
				return
			} else if longer < 0 {
				t.Fatalf("a piece plays for %v", longer)
			}
		}
		clip, err := Inspect(data)
		// A stream may go on past the length that it states, and takes no second header for samples.
		if err == nil && nextFile(data[1:]) < 0 && (clip.Length > stream.Length() || !clip.Silent && !stream.HasSound()) {
			t.Errorf("whole it is %+v, and in pieces %v with sound %v", clip, stream.Length(), stream.HasSound())
		}
	})
}
