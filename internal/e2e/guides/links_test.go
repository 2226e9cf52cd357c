package guides

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const root = "../../.."

var (
	fenced      = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors are the names that GitHub gives a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		title := strings.ToLower(link.ReplaceAllString(match[1], ""))
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s-%d", name, seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

// brokenLinks lists a page's relative links that lead to no file or no heading.
func brokenLinks(files fs.FS, page string) (broken []string, err error) {
	text, err := fs.ReadFile(files, page)
	if err != nil {
		return nil, err
	}
	prose := codeSpan.ReplaceAllString(fenced.ReplaceAllString(string(text), ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if to, err := url.Parse(match[1]); err != nil || !to.IsAbs() && !resolves(files, page, to) {
			broken = append(broken, match[1])
		}
	}
	return broken, nil
}

func resolves(files fs.FS, page string, to *url.URL) bool {
	if to.Path != "" {
		page = path.Join(path.Dir(page), to.Path)
	}
	if to.Fragment == "" {
		_, err := fs.Stat(files, page)
		return err == nil
	}
	text, err := fs.ReadFile(files, page)
	return err == nil && slices.Contains(anchors(string(text)), to.Fragment)
}

func TestEveryLinkInTheManualResolves(t *testing.T) {
	files, pages := os.DirFS(root), []string{"README.md"}
	err := fs.WalkDir(files, "docs", func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range pages {
		if broken, err := brokenLinks(files, page); err != nil || len(broken) > 0 {
			t.Errorf("%s: broken links %q, error %v", page, broken, err)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"b.md": {Data: []byte("# `[engine]` and more\n## Twice\n## Twice\n```sh\n# comment\n```\n")},
		"docs/a.md": {Data: []byte("# Top\n[a](#top) [b](../b.md#engine-and-more) [c](../b.md#twice-1) [d](https://example.com/x) `[e](code)`\n" +
			"[f](b.md) [g](../b.md#comment) ![h](gone.png) [`i`](#twice)\n")},
	}
	broken, err := brokenLinks(files, "docs/a.md")
	if want := []string{"b.md", "../b.md#comment", "gone.png", "#twice"}; err != nil || !slices.Equal(broken, want) {
		t.Errorf("got %q, %v; want %q", broken, err, want)
	}
}
