package runs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/plan"
)

func TestGarbageIsRejectedWithNothingSetUp(t *testing.T) {
	const chats = "[[group]]\nname = 'B'\nrequests = 12\n"
	together(t, map[string]struct{ plan, says string }{
		"always": {base("--sim-fault", "garbage") + chats, "from the first answer on"},
		"late":   {base("--sim-fault", "garbage,request=12") + chats, "1 broken answer"},
		"on long prompts": {base("--sim-fault", "garbage,longer=200") + "[[group]]\nname = 'L'\ninput_tokens = [64, 256]\nrequests = 2\n",
			"L/256"},
		"zero vectors": {base("--sim-fault", "garbage,from=6") + chats + "request = 'embedding'\n", "is all zeros"},
		"one vector":   {base("--sim-fault", "salad,from=6") + chats + "request = 'embedding'\n", "same vector"},
		"through the product": {
			"[product]\nkind = 'command'\ncommand = ['echo', '................']\n[workload]\nprompts = 'prompts.jsonl'\n[idle]\nduration = '0s'\n" +
				chats + "via = 'product'\n", "Answered: ................",
		},
	}, func(b bench, c struct{ plan, says string }) {
		b.write("prompts.jsonl", `{"prompt": "When do you open?"}`+"\n"+`{"prompt": "Do you have tea?"}`)
		b.edgesoak("report", b.run(1, c.plan).dir).Want(1, "REJECTED", "broken_answer_rate", c.says)
	})
}

func TestTheStarterPromptsFindWordSalad(t *testing.T) {
	const group = "[[group]]\nname = 'B'\nclasses = ['short']\nrequests = 6\nmax_tokens = 32\n"
	b := newBench(t)
	b.write("prompts.jsonl", string(plan.StarterPrompts()))
	b.edgesoak("report", b.run(0, base()+group).dir).Want(0, "Asked: Why does a cold bottle",
		"Answered: Subject: condens", "max_tokens cut 6 of 6")
	b.edgesoak("report", b.run(1, base("--sim-fault", "salad")+group).dir).Want(1, "6 of 6 answers failed their checks", "(1 of 6)")
}

func TestAReportForACustomerHoldsNoPromptAndNoAnswer(t *testing.T) {
	b := newBench(t)
	// The product answers with its prompt, and fails with it in its error output.
	b.write("product", "#!/bin/sh\ntext=$(cat)\ncase $text in *crash*) echo \"$text\" >&2; exit 1 ;; esac\necho \"$text\"\n")
	b.write("private.csv", "prompt,forbid\nthe zebra ledger,zebra\nzebra accounts,\nzebra crash,\n")
	const plan = "[product]\nkind = 'command'\ncommand = ['./product']\nfiles = ['product']\n" +
		"[workload]\nprompts = 'private.csv'\n[idle]\nduration = '0s'\n" +
		"[[group]]\nname = 'P'\nvia = 'product'\nrequests = 6\n[[criterion]]\ngroup = 'P'\nmetric = 'failure_rate'\nmax = 0\n"
	r := b.run(1, plan)
	b.write("product", "#!/bin/sh\ncat >/dev/null\necho That is private.\n")
	mended := b.run(0, plan)
	rig.Must(b.T, os.Remove(filepath.Join(b.dir, "private.csv"))) // a laptop has only the run's folder
	b.edgesoak("report", r.dir, "--format", "html").Want(1, "zebra accounts", "the <mark>zebra</mark> ledger")

	b.edgesoak("compare", mended.dir, r.dir).Want(0, "1 prompt went from pass to fail", "That is private.", "ledger")

	commands := [][]string{{"compare", mended.dir, r.dir}, {"compare", mended.dir, r.dir, "--gate", "10%", "--format", "html"}}
	for _, format := range []string{"text", "html", "md", "csv", "junit", "json"} {
		commands = append(commands, []string{"report", r.dir, "--format", format},
			[]string{"report", r.dir, "--expect", "unit", "--format", format})
	}
	for _, command := range commands {
		if out := b.edgesoak(append(command, "--no-text")...); out.Stdout == "" || strings.Contains(out.Stdout, "zebra") {
			t.Errorf("%q gave:\n%s%s", command, out.Stdout, out.Stderr)
		}
	}
}
