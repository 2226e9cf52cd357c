package bpf

import "testing"

// A real-time kernel has one more common field, which moves the rest.
const shifted = `name: mark_victim
ID: 412
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:int common_pid;	offset:4;	size:4;	signed:1;
	field:unsigned char common_preempt_lazy_count;	offset:8;	size:1;	signed:0;

	field:int pid;	offset:12;	size:4;	signed:1;
	field:unsigned long total_vm;	offset:16;	size:8;	signed:0;

print fmt: "pid=%d", REC->pid
`

func TestOffsetsComeFromTheFormatFile(t *testing.T) {
	layout, err := parseFormat(shifted)
	if offset, _ := layout.word("pid"); err != nil || layout.id != 412 || offset != 12 {
		t.Errorf("%+v, %v", layout, err)
	}
	if _, err := layout.word("total_vm"); err == nil {
		t.Error("a field of eight bytes was taken for a word")
	}
	if _, err := parseFormat("name: x\n"); err == nil {
		t.Error("a format with no ID was accepted")
	}
}

func FuzzParseFormat(f *testing.F) {
	f.Add(shifted)
	f.Fuzz(func(t *testing.T, text string) {
		layout, _ := parseFormat(text)
		if offset, err := layout.word("pid"); err == nil && offset < 0 {
			t.Errorf("offset %d", offset)
		}
	})
}
