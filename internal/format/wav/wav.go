// Package wav reads as much of a WAV file or stream as timing needs: where its
// samples are, how long they play, and whether they can be heard.
package wav

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"golang.org/x/image/riff"
)

// The encodings, as the format chunk numbers them.
const (
	integers   = 1
	floats     = 3
	extensible = 0xfffe // the real one follows later in the chunk
)

const (
	leastRate, mostRate = 8000, 192_000
	mostChannels        = 16
	chunkHead, fileHead = 8, 12
	// mostTagBytes is the most that is taken for tags, after the stated samples.
	mostTagBytes = 4 << 10
	// audible is the level below which audio is silence: 60 dB under full scale.
	audible = 0.001
)

// errShort says that the bytes end inside the header.
var errShort = errors.New("ends before its samples begin")

// format says how the samples are laid out.
type format struct {
	Encoding, Channels uint16
	Rate, BytesPerS    uint32
	FrameBytes, Bits   uint16
}

// header is what stands in front of the samples.
type header struct {
	format
	// start is where the samples begin, and size is how many bytes of them there are said to be.
	start int
	size  uint32
}

// readHeader reads the start of a file. Its errors read on from the file's name.
func readHeader(data []byte) (h header, err error) {
	if len(data) < fileHead {
		return h, errShort
	}
	if !beginsFile(data) {
		return h, fmt.Errorf("is %s", otherFormat(data))
	}
	// The stated length of the whole is passed over, since a stream cannot know it.
	rest := bytes.NewReader(data[chunkHead:])
	_, chunks, err := riff.NewListReader(math.MaxUint32, rest)
	for err == nil {
		var id riff.FourCC
		var body io.Reader
		id, _, body, err = chunks.Next()
		h.start = len(data) - rest.Len()
		head := data[h.start-chunkHead : h.start]
		h.size = binary.LittleEndian.Uint32(head[4:])
		// For the same reason the samples may claim more room than any file has, which the library refuses.
		if string(head[:4]) == "data" && (err == nil || h.size > math.MaxInt32) {
			return h, h.check()
		}
		if err == nil && string(id[:]) == "fmt " {
			h.format, err = readFormat(body)
		}
	}
	return h, errShort
}

func beginsFile(data []byte) bool {
	return len(data) >= fileHead && string(data[:4]) == "RIFF" && string(data[chunkHead:fileHead]) == "WAVE"
}

func readFormat(chunk io.Reader) (f format, err error) {
	if err := binary.Read(chunk, binary.LittleEndian, &f); err != nil || f.Encoding != extensible {
		return f, err
	}
	var more struct {
		_        [8]byte
		Encoding uint16
	}
	err = binary.Read(chunk, binary.LittleEndian, &more)
	f.Encoding = more.Encoding
	return f, err
}

func (f format) check() error {
	wholeBytes := f.Bits%8 == 0 && f.Bits > 0 && f.Bits <= 32
	known := f.Encoding == integers && wholeBytes || f.Encoding == floats && (f.Bits == 32 || f.Bits == 64)
	switch {
	case f == format{}:
		return errors.New("does not say how its samples are laid out")
	case !known:
		return fmt.Errorf("is not PCM or float WAV (its encoding is %d, with %d bits)", f.Encoding, f.Bits)
	case f.Channels == 0 || f.Channels > mostChannels || f.FrameBytes != f.Channels*f.Bits/8:
		return fmt.Errorf("has a damaged header (%d channels of %d bits in %d bytes)", f.Channels, f.Bits, f.FrameBytes)
	case f.Rate < leastRate || f.Rate > mostRate:
		return fmt.Errorf("has %d samples a second, and not %d to %d", f.Rate, leastRate, mostRate)
	}
	return nil
}

// otherFormat names what was given in place of WAV.
func otherFormat(data []byte) string {
	has := func(at int, magic string) bool { return bytes.HasPrefix(data[at:], []byte(magic)) }
	switch {
	case has(0, "ID3"), data[0] == 0xff && data[1]&0xe0 == 0xe0 && data[1] < 0xfe: // quiet samples with no header also begin with ff ff
		return "MP3 or AAC, not WAV"
	case has(0, "fLaC"):
		return "FLAC, not WAV"
	case has(0, "OggS"):
		return "Ogg, not WAV"
	case has(4, "ftyp"):
		return "MP4 or M4A, not WAV"
	}
	return fmt.Sprintf("not WAV (it begins with %.24q)", data)
}

// length is how long so many bytes of samples play.
func (f format) length(size int64) time.Duration {
	return time.Duration(size/int64(f.FrameBytes)) * time.Second / time.Duration(f.Rate)
}

// statesLength is false for a header that was written before the length was known. That states 0, or far too much.
func (h header) statesLength() bool { return h.size > 0 && h.length(int64(h.size)) <= 10*time.Minute }

// missing is how long the stated samples play that are not among so many bytes.
// It passes over a writer that has counted its header among them.
func (h header) missing(size int64) time.Duration {
	if lacks := int64(h.size) - size; h.statesLength() && lacks > int64(h.start) {
		return h.length(lacks)
	}
	return 0
}

// surplus is how long the bytes after the stated samples play, unless they are tags or padding.
func (h header) surplus(after []byte) time.Duration {
	if len(after) <= mostTagBytes || !h.hasSound(after) {
		return 0
	}
	if padded := after[h.size%2:]; !beginsFile(padded) && (beginsTags(string(padded[:4])) || beginsTags(string(after[:4]))) {
		return 0
	}
	return h.length(int64(len(after)))
}

// hasSound reports whether any whole sample can be heard.
func (f format) hasSound(samples []byte) bool {
	for size := int(f.Bits / 8); len(samples) >= size; samples = samples[size:] {
		if level := math.Abs(f.level(samples[:size])); level >= audible && !math.IsInf(level, 0) {
			return true
		}
	}
	return false
}

// level is a sample's value, where full scale is 1.
func (f format) level(sample []byte) float64 {
	switch {
	case f.Encoding == floats && f.Bits == 32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(sample)))
	case f.Encoding == floats:
		return math.Float64frombits(binary.LittleEndian.Uint64(sample))
	case f.Bits == 8:
		return (float64(sample[0]) - 128) / 128
	}
	// The upper 16 bits tell sound from silence.
	return float64(int16(binary.LittleEndian.Uint16(sample[len(sample)-2:]))) / (1 << 15)
}

// Clip describes a whole file.
type Clip struct {
	Length time.Duration
	// Missing is how long the samples play that its header states and it lacks, as after a copy that broke off.
	Missing time.Duration
	// Surplus is how long the sound plays that follows the stated samples, as after two files were joined.
	Surplus time.Duration
	Silent  bool
}

// Inspect reads a whole file. Its errors read on from the file's name, as in "is FLAC, not WAV".
func Inspect(data []byte) (Clip, error) {
	if len(data) == 0 {
		return Clip{}, errors.New("is empty")
	}
	h, err := readHeader(data)
	if err != nil {
		return Clip{}, err
	}
	// A recorder that was stopped, or wrote to a pipe, states more samples than there are.
	samples := data[h.start:]
	samples = samples[:min(int64(len(samples)), int64(h.size))]
	if h.size == 0 && len(data)-h.start > mostTagBytes {
		return Clip{}, errors.New("has a header that states no samples, as a recorder leaves it when it is cut off")
	}
	if len(samples) < int(h.FrameBytes) {
		return Clip{}, errors.New("is empty: it holds no samples")
	}
	size := int64(len(samples))
	return Clip{
		Length: h.length(size), Missing: h.missing(size), Surplus: h.surplus(data[h.start+len(samples):]), Silent: !h.hasSound(samples),
	}, nil
}
