package usertext

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestDecodeGivesOneTextForEveryEncoding(t *testing.T) {
	const want = "a°\n€b\n"
	for name, raw := range map[string]string{
		"utf-8":    want,
		"mark":     "\xef\xbb\xbf" + want,
		"crlf":     "a°\r\n€b\r\n",
		"cr":       "a°\r€b\r",
		"cr cr lf": "a°\r\r\n€b\r\r\n",
		"dos end":  want + "\x1a",
		"utf-16le": "\xff\xfea\x00\xb0\x00\n\x00\xac\x20b\x00\n\x00",
		"utf-16be": "\xfe\xff\x00a\x00\xb0\x00\n\x20\xac\x00b\x00\n",
	} {
		if got := Decode("f", raw); got.Text != want || got.NotText != nil {
			t.Errorf("%s: got %q, %v", name, got.Text, got.NotText)
		}
	}
}

func TestDecodeNamesTheLineThatIsNotText(t *testing.T) {
	for raw, line := range map[string]int{
		"PK\x03\x04\x14\x00rest":          1,
		"first line\nsecond\x00 line\n":   2,
		"é\r\nok\r\nProsz\xea poda\xe6\n": 3,
		"a\x00b\x00\n\x00":                1,
		"\xff\xfea\x00\n\x00b":            2,
		"\xff\xfe\x3d\xd8a\x00":           1,
	} {
		err := Decode("f", raw).NotText
		if want := fmt.Sprintf("f:%d: this line is not UTF-8 text; save", line); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", raw, err, want)
		}
	}
}

func TestDecodeChangesNoCharacter(t *testing.T) {
	const text = "```json\nProszę podać \ufffd\n```\n"
	if got := Decode("f", text); got.Text != text || got.NotText != nil {
		t.Errorf("got %q, %v", got.Text, got.NotText)
	}
}

func TestReadKeepsTheBytesAndTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if _, err := Read(path, 4); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	if err := os.WriteFile(path, []byte("ab\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if file, err := Read(path, 4); err != nil || file.Raw != "ab\r\n" || file.Text != "ab\n" {
		t.Errorf("at the limit: %+v, %v", file, err)
	}
	if _, err := Read(path, 3); err == nil || !strings.Contains(err.Error(), "limit of 3 B") {
		t.Errorf("over the limit: %v", err)
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"requests", "rate", "max_temperature_c", "think", "B"}
	for typed, want := range map[string]string{
		"reqeusts": "requests", "request": "requests", "Rate": "rate", "temperature": "max_temperature_c",
		"b": "B", "C": "", "banana": "",
	} {
		if got := Nearest(typed, valid); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func numbers(t *Table, column int) ([]float64, error) {
	notation := t.Notation(column)
	values := make([]float64, len(t.Sample))
	for i, row := range t.Sample {
		value, err := notation.Parse(row.Cells[column])
		if err != nil {
			return nil, fmt.Errorf("%s:%d: column %q: %w", "f.csv", row.Line, t.Header[column], err)
		}
		values[i] = value
	}
	return values, nil
}

func wholeTable(text string) (*Table, error) {
	table := FindTable(text, nil)
	if table == nil {
		return nil, errors.New("no header row")
	}
	for row, err := range table.Rows() {
		if err != nil {
			return nil, fmt.Errorf("f.csv:%d: %w", row.Line, err)
		}
		table.Sample = append(table.Sample, row)
	}
	return table, nil
}

func watts(text string) ([]float64, error) {
	table, err := wholeTable(text)
	if err != nil {
		return nil, err
	}
	column := table.Column("power_w")
	if column < 0 {
		return nil, errors.New("no column in " + strings.Join(table.Header, "|"))
	}
	return numbers(table, column)
}

func TestTableReadsWhatSpreadsheetsSave(t *testing.T) {
	want := []float64{4.5, math.NaN(), 1234.5}
	for name, text := range map[string]string{
		"clean":           "t,power_w\n0,4.5\n1,\n2,1234.5\n",
		"semicolons":      "t;Power (W)\n0;4,5\n1;N/A\n2;1.234,5\n",
		"tabs":            "t\tPOWER_W\n0\t4.5\n1\t\n2\t1 234.5",
		"quoted":          "\"t\", \"power_w\"\n0,\"4.5\"\n1,\"\"\n2,\"1,234.5\"\n",
		"quoted commas":   "t,power_w\n0,\"4,5\"\n1,\n2,\"1234,5\"\n",
		"titles":          "sep=;\nBench log, rig 2;\n;\nt;power_w;\n0;4,5;\n\n1;;\n2;1234,5;\n;;\n",
		"typed quotes":    "t,power_w,note\n0,4.5,a 5\" disk\n1,,\"Hot\" or not\n2,\"1,234.5\" ,\n",
		"repeated header": "# log\nt,power_w\n0,4.5\nt,power_w\n1,nan\n2,1.2345e3\n",
		"settings above":  "Model,WT310\nRate,100\nt,volts,power_w\n0,1,4.5\n1,1,\n2,1,1234.5\n",
	} {
		got, err := watts(text)
		if diff := cmp.Diff(want, got, cmpopts.EquateNaNs()); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestTableRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for text, want := range map[string]string{
		"t;power_w\n0;1.234\n1;987\n":            `f.csv:2: column "power_w": "1.234" is ambiguous: it may be 1.234 or 1234`,
		"t,power_w\n0,\"1,234\"\n":               "is ambiguous",
		"t;power_w\n0;1,5\n1;2.5\n":              "f.csv:3: column \"power_w\": \"2.5\" does not have the decimal mark ','",
		"t,power_w\n0,1\n1,2\n2,3\n3,4,5\n":      "f.csv:5: the row has 3 cells and the header 2",
		"t,power_w\n0,inf\n":                     "not a number",
		"t,power_w\n0,1\n1,\"2\n2,3\n3,4\n4,5\n": "f.csv:3: a quote opens here",
		"0,1\n1,2\n":                             "no header row",
	} {
		if _, err := watts(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAnotherColumnSettlesTheNotation(t *testing.T) {
	for text, want := range map[string]float64{
		"t;power_w\n0,5;1.234\n": 1234,
		"t;power_w\n0.5;1.234\n": 1.234,
		"t,power_w\n0,1.234\n":   1.234,
	} {
		if got, err := watts(text); err != nil || got[0] != want {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte("title\nt;power_w\r\n0;1.234,5\n"))
	f.Add([]byte("\xff\xfea\x00,\x00b\x00\n\x001\x00"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		file := Decode("f", string(raw))
		text := file.Text
		if !utf8.ValidString(text) || strings.Contains(text, "\r") {
			t.Fatalf("not clean: %q", text)
		}
		table, err := wholeTable(text)
		if err != nil {
			return
		}
		for column := range table.Header {
			values, _ := numbers(table, column)
			for _, value := range values {
				if math.IsInf(value, 0) {
					t.Fatalf("infinite value from %q", text)
				}
			}
		}
	})
}

func TestReadLogHandsOnTheStoredBytes(t *testing.T) {
	const stored = "\ufefftime,note\r\n0,caf\xe9\r\n"
	path := filepath.Join(t.TempDir(), "log.csv")
	if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	var hashed strings.Builder
	file, size, err := ReadLog(path, int64(len(stored)), &hashed)
	if err != nil {
		t.Fatal(err)
	}
	if file.Text != "time,note\n0,caf\ufffd\n" || file.NotText == nil || hashed.String() != stored || size != int64(len(stored)) {
		t.Errorf("got %q (%v) from %d bytes, and hashed %q", file.Text, file.NotText, size, hashed.String())
	}
}
