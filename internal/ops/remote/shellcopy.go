package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"path/filepath"
	"strings"
)

// copyScript sends a folder as a multipart message, which needs no sizes: the
// files of a live run grow while they are read. An empty part marks the end.
const copyScript = `
newline='
'
send() {
	for file in "$1"/* "$1"/.[!.]*; do
		case $file in *"$newline"*) continue ;; esac
		if [ -d "$file" ] && [ ! -L "$file" ]; then
			[ "$flat" = yes ] || (send "$file") || exit 1
		elif [ -f "$file" ]; then
			printf '\r\n--%s\r\nName: %s/\r\n\r\n' "$boundary" "$file"
			cat "$file" || exit 1
		fi
	done
}
CDPATH=
cd "$dir" && send . && printf '\r\n--%s\r\nEnd: yes\r\n\r\n' "$boundary"
`

func copyScriptFor(dir, boundary string) string {
	return "boundary=" + boundary + " dir=" + quote(dir) + copyScript
}

// copyByShell is like scp, for a board that has only a shell. Images with
// dropbear often have no sftp-server, and some have no scp either.
func (l Link) copyByShell(ctx context.Context, path, to string) error {
	return l.receive(ctx, "flat=no ", path, to)
}

// receive runs copyScript after settings. With flat=yes it leaves out the folders inside.
func (l Link) receive(ctx context.Context, settings, path, to string) error {
	boundary := rand.Text()
	stream, sent := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := unpack(stream, boundary, to)
		if err == nil {
			_, err = io.Copy(io.Discard, stream) // what a logout script prints
		}
		stream.CloseWithError(err)
		unpacked <- err
	}()
	err := l.shell(ctx, settings+copyScriptFor(path, boundary), sent)
	sent.Close()
	return errors.Join(err, <-unpacked)
}

// unpack writes the files that copyScript sent into a new folder.
func unpack(stream io.Reader, boundary, to string) error {
	parts := multipart.NewReader(stream, boundary)
	for {
		part, err := parts.NextRawPart()
		if err != nil {
			return fmt.Errorf("the copy is cut short: %w", err)
		}
		if part.Header.Get("End") == "yes" {
			return nil
		}
		// The script's last slash keeps spaces at the end of a name.
		name := strings.TrimSuffix(part.Header.Get("Name"), "/")
		if !filepath.IsLocal(name) || strings.Contains(name, `\`) {
			return fmt.Errorf("a file here cannot have the name %q", name)
		}
		if err := save(filepath.Join(to, name), part); err != nil {
			return err
		}
	}
}

func save(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
