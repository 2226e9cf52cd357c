package speech

import (
	"bytes"
	"encoding/binary"
	"strings"
	"time"
)

// The simulated voice hums: each byte of its text is a stretch of a square wave, whose height is that byte.
// So the simulated recogniser can read the text back.
const (
	rate        = 8000
	byteTime    = 60 * time.Millisecond
	byteSamples = int(rate * byteTime / time.Second)
	lowestLevel = 1000
	levelStep   = 16
	headerBytes = 44
)

// otherSpeech is what is heard in a clip that the simulated voice did not make.
const otherSpeech = "This transcript comes from a simulated model."

// Clip returns a WAV file that the simulated recogniser hears as text.
func Clip(text string) []byte { return append(header(uint32(2*byteSamples*len(text))), hum(text)...) }

func header(sampleBytes uint32) (out []byte) {
	const formatBytes, integers, channels, bits = 16, 1, 1, 16
	for _, field := range []any{
		[]byte("RIFF"), max(sampleBytes, sampleBytes+headerBytes-8), []byte("WAVEfmt "), uint32(formatBytes),
		[]uint16{integers, channels}, []uint32{rate, 2 * rate}, []uint16{2, bits}, []byte("data"), sampleBytes,
	} {
		out, _ = binary.Append(out, binary.LittleEndian, field) // each has a fixed size
	}
	return out
}

func hum(text string) []byte {
	const halfWave = 20 // samples, for 200 Hz
	samples := make([]byte, 0, 2*byteSamples*len(text))
	for _, b := range []byte(text) {
		for i := range byteSamples {
			level := (lowestLevel + levelStep*int(b)) * (1 - 2*(i/halfWave%2))
			samples = binary.LittleEndian.AppendUint16(samples, uint16(level))
		}
	}
	return samples
}

// hear returns the text in the first part of a clip.
func hear(clip []byte, within time.Duration) string {
	var text []byte
	for at := headerBytes; at+2 <= len(clip); at += 2 * byteSamples {
		text = append(text, byte((binary.LittleEndian.Uint16(clip[at:])-lowestLevel)/levelStep))
	}
	if len(text) == 0 || !bytes.Equal(clip[headerBytes:], hum(string(text))) {
		return otherSpeech
	}
	return strings.ToValidUTF8(string(text[:min(len(text), int(within/byteTime))]), "")
}
