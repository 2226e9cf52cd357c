package workload

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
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

func imagePath(dir, name string) string {
	// A sheet made on Windows has backslashes.
	if name = strings.ReplaceAll(strings.TrimSpace(name), `\`, "/"); filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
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
			found, err := readImage(imagePath(s.dir, name), io.Discard)
			if err != nil {
				return fmt.Errorf("the image %s %w", imagePath(s.shownDir, name), err)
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

// readImage copies an image to w, and identifies it. Its errors read on from the file's name.
func readImage(path string, w io.Writer) (image, error) {
	// Opening a pipe would wait for ever.
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return image{}, errors.New("does not exist; its path is relative to the prompt file")
	case err == nil && !info.Mode().IsRegular():
		return image{}, errors.New("is not a file")
	case err == nil && info.Size() > maxPromptImageBytes:
		return image{}, fmt.Errorf("is larger than the limit of %d MiB; scale it down", maxPromptImageBytes>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return image{}, fmt.Errorf("cannot be read: %w", err)
	}
	defer file.Close()
	head := make([]byte, 512)
	n, _ := file.ReadAt(head, 0) // a fault shows again below
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(hash, w), io.LimitReader(file, maxPromptImageBytes))
	if err != nil {
		return image{}, fmt.Errorf("cannot be read: %w", err)
	}
	mediaType := http.DetectContentType(head[:n])
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/bmp", "image/webp"}, mediaType) {
		return image{}, errors.New("is not PNG, JPEG, GIF, BMP or WebP; save it as one of them")
	}
	return image{trace.File{Bytes: size, SHA256: hex.EncodeToString(hash.Sum(nil))}, mediaType}, nil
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
		found, err := readImage(imagePath(s.dir, name), encoder)
		if err == nil && found.SHA256 != known.SHA256 {
			err = errors.New("has changed since the plan was read")
		}
		if err = errors.Join(err, encoder.Close()); err != nil {
			return nil, fmt.Errorf("the image %s %w", imagePath(s.shownDir, name), err)
		}
		if out.WriteString(`"}}`); i < len(names)-1 || parts != "" {
			out.WriteString(",")
		}
	}
	out.WriteString(parts + "]}")
	return out.Bytes(), nil
}
