package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var repairQuestions = []string{
	"How do I test a car battery?", "Why does my pump make a noise?", "How do I clean an air filter?", "What causes a fuse to blow?",
	"How do I patch a bicycle tyre?", "Why is my fridge not cold?", "How do I bleed a radiator?", "What should I do if a drill gets hot?",
	"How do I sharpen a chisel?", "Why does my tap drip?", "How do I reset a router?", "What makes a belt slip?",
	"How do I remove a rusty bolt?", "Why does my printer jam?", "How do I check the oil?", "What does a capacitor do?",
	"How do I unblock a drain?", "Why does a door squeak?", "How do I store paint?", "Say thank you in Chinese.",
}

// RepairPrompts returns a prompt file with up to 20 questions that a small chat model answers at length.
func RepairPrompts(count int) string {
	var file strings.Builder
	for _, question := range repairQuestions[:count] {
		fmt.Fprintf(&file, "{\"prompt\": %q}\n", question)
	}
	return file.String()
}

const manual = "Before you open the housing, switch the unit off and pull the plug. " +
	"Wait two minutes, because the capacitors hold their charge.\n" +
	"Take out the four screws at the back and lift the cover straight up. " +
	"The filter sits behind the fan, in a grey frame that slides to the left.\n" +
	"Wash it in warm water without soap, and let it dry overnight. " +
	"A wet filter grows mould and makes the room smell of old cellars.\n" +
	"While it dries, look at the belt. It should give about a finger's width when you press it. " +
	"If it is shiny or cracked, order a new one.\n" +
	"The pump needs no oil, but its inlet collects lime in places where the water is hard. " +
	"Soak the part in vinegar for an hour and brush it gently.\n" +
	"Never use a knife, since a scratch will leak. " +
	"When all is back in place, run the short test from the menu and listen for a minute.\n" +
	"A healthy machine hums evenly. " +
	"A rattle means that a screw is loose, and a whistle means that the seal of the door has slipped from its groove.\n" +
	"Write the date in the log book, with your name and the number of hours on the counter. " +
	"The next service is due after a year.\n" +
	"If the red lamp stays on after these steps, do not try again. Call the service desk, and have the serial number ready. " +
	"It is on the label under the tank.\n" +
	"Most visits take less than a morning, and the engineer brings the common spare parts. " +
	"Keep children and animals out of the room during the work.\n"

// Perplexity is what llama-perplexity has stored of a trusted model, to hold other copies against.
type Perplexity struct {
	dir, context string
	// Path is the stored file, and Positions is how many it holds.
	Path      string
	Positions int
}

// PerplexityBase has llama-perplexity read so many tokens of a manual with one thread, in two chunks. It scores the second half of each.
func PerplexityBase(t testing.TB, dir, model string, tokens int) Perplexity {
	t.Helper()
	p := Perplexity{dir: dir, context: strconv.Itoa(tokens / 2), Path: filepath.Join(dir, "logits.bin"), Positions: tokens/2 - 2}
	Must(t, os.WriteFile(filepath.Join(dir, "manual.txt"), []byte(strings.Repeat(manual, 1+tokens/250)), 0o644))
	p.run(t, model, "-f", "manual.txt")
	return p
}

func (p Perplexity) run(t testing.TB, model string, args ...string) string {
	t.Helper()
	argv := []string{
		"llama-perplexity", "-m", model, "-t", "1", "-c", p.context, "-b", p.context, "--chunks", "2", "--kl-divergence-base", p.Path,
	}
	outcome := Run(t, p.dir, nil, append(argv, args...)...).Want(0)
	return outcome.Stdout + outcome.Stderr
}

var meanKL = regexp.MustCompile(`Mean +KLD: +(\S+)`)

// KL returns llama-perplexity's mean KL divergence of a model from the trusted one.
func (p Perplexity) KL(t testing.TB, model string) float64 {
	t.Helper()
	printed := p.run(t, model, "--kl-divergence")
	found := meanKL.FindStringSubmatch(printed)
	if found == nil {
		t.Fatalf("llama-perplexity gave no mean:\n%s", printed)
	}
	kl, err := strconv.ParseFloat(found[1], 64)
	Must(t, err)
	return kl
}
