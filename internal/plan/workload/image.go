package workload

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/trace"
)

const (
	maxPromptImages     = 16
	maxPromptImageBytes = 16 << 20 // for the images of one prompt together
	maxImages           = 2000
)

// imageStore knows the images that a prompt file names, but holds none of them.
type imageStore struct {
	dir, shownDir string
	files         map[string]image // by the name in the prompt file
	mostBytes     int64            // of one prompt
}

type image struct {
	trace.File
	mediaType string
}

func newImageStore(dir string) imageStore {
	absolute, _ := filepath.Abs(dir) // without it, dir still serves
	return imageStore{dir: cmp.Or(absolute, dir), shownDir: dir, files: map[string]image{}}
}

// Images identifies the image files, for the test's id.
func (f *PromptFile) Images() []trace.File {
	var files []trace.File
	for _, name := range slices.Sorted(maps.Keys(f.images.files)) {
		files = append(files, f.images.files[name].File)
	}
	return files
}

// register checks and hashes the images of one prompt.
func (s *imageStore) register(names []string) error {
	var total int64
	for _, name := range names {
		if _, known := s.files[name]; !known {
			if strings.Contains(name, "://") || strings.HasPrefix(name, "data:") {
				return fmt.Errorf("images lists files, and %.60q is a URL; save the image beside the prompt file", name)
			}
			if len(s.files) == maxImages {
				return fmt.Errorf("a prompt file may name at most %d images", maxImages)
			}
			found, err := readImage(attachedPath(s.dir, name), io.Discard)
			if err != nil {
				return fmt.Errorf("the image %s %w", attachedPath(s.shownDir, name), err)
			}
			found.Name = name
			s.files[name] = found
		}
		total += s.files[name].Bytes
	}
	if s.mostBytes = max(s.mostBytes, total); total > maxPromptImageBytes {
		return fmt.Errorf("the images of one prompt may hold at most %d MiB together; scale them down", maxPromptImageBytes>>20)
	}
	return nil
}

var imageFile = attachment{mostBytes: maxPromptImageBytes, ifTooLarge: "scale it down"}

// readImage copies an image to w, and identifies it. Its errors read on from the file's name.
func readImage(path string, w io.Writer) (image, error) {
	var head fileHead
	file, err := imageFile.copy(io.MultiWriter(&head, w), path)
	if err != nil {
		return image{}, err
	}
	mediaType := http.DetectContentType(head)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/bmp", "image/webp"}, mediaType) {
		return image{}, errors.New("is not PNG, JPEG, GIF, BMP or WebP; save it as one of them")
	}
	return image{file, mediaType}, nil
}

// fileHead keeps as much of a file as tells its type.
type fileHead []byte

func (h *fileHead) Write(data []byte) (int, error) {
	const enough = 512
	*h = append(*h, data[:min(len(data), enough-len(*h))]...)
	return len(data), nil
}

// attach returns a message with images in front of its content, where vision models expect them.
func (s *imageStore) attach(message json.RawMessage, names []string) (json.RawMessage, error) {
	var written map[string]json.RawMessage
	if err := json.Unmarshal(message, &written); err != nil {
		return nil, err
	}
	var content json.RawMessage
	for key, value := range written {
		if strings.EqualFold(key, "content") {
			content = value
			delete(written, key)
		}
	}
	parts := `{"type":"text","text":` + string(content) + "}"
	if content[0] == '[' {
		parts = string(content[1 : len(content)-1])
	}
	others := encode(written)

	size := len(message)
	for _, name := range names {
		size += base64.StdEncoding.EncodedLen(int(s.files[name].Bytes)) + 128
	}
	out := bytes.NewBuffer(append(make([]byte, 0, size), others[:len(others)-1]...))
	out.WriteString(`,"content":[`)
	for i, name := range names {
		known := s.files[name]
		out.WriteString(`{"type":"image_url","image_url":{"url":"data:` + known.mediaType + ";base64,")
		encoder := base64.NewEncoder(base64.StdEncoding, out)
		found, err := readImage(attachedPath(s.dir, name), encoder)
		if err == nil && found.SHA256 != known.SHA256 {
			err = errChanged
		}
		if err = errors.Join(err, encoder.Close()); err != nil {
			return nil, fmt.Errorf("the image %s %w", attachedPath(s.shownDir, name), err)
		}
		if out.WriteString(`"}}`); i < len(names)-1 || parts != "" {
			out.WriteString(",")
		}
	}
	out.WriteString(parts + "]}")
	return out.Bytes(), nil
}
