package plan

import (
	"os"
	"slices"
	"strings"

	"edgesoak/inference"
)

// readCommand reads the keys of an engine that the plan's own command starts.
func readCommand(t *table, e *Engine) {
	command, stop, port := t.command("command"), t.command("stop"), t.integer("port", 0, 1, 65535)
	if !t.has("command") {
		t.refuse("goes with command, which starts any server as you would by hand", "stop", "port")
		return
	}
	e.Command, e.WholeCommand, e.Stop, e.Port = command, true, stop, port
	for key, words := range map[string][]string{"command": command, "stop": stop} {
		if len(words) > 0 && strings.Contains(words[0], "/") {
			words[0] = t.absolute(key, words[0])
		}
	}
}

func checkCommand(t *table, e *Engine) {
	t.refuse("cannot go with command: edgesoak either starts a server or attaches to one; for a fixed port, set port", "url")
	t.refuse("cannot go with command, whose first word is the program", "binary")
	words := slices.Concat(e.Command, e.Args)
	uses := func(place string) bool {
		return slices.ContainsFunc(slices.Concat(words, e.Env), func(word string) bool { return strings.Contains(word, place) })
	}
	if !uses("{port}") && e.Port == 0 {
		t.fault("command", `nothing tells the server its port; write {port} where the number goes, as in "--port", "{port}", `+
			"or set port to the one that it always takes")
	}
	if uses("{model}") {
		t.need("model", `"models/assistant.gguf", which stands in for {model}`)
	}
	if err := inference.CheckCommand(words); err != nil {
		t.fault("command", "%v", err)
	}
	// A container's runtime mounts only absolute paths. A model that is not here is a name, or a path in the image.
	if e.Kind == KindOpenAI && uses("{model}") {
		if path := t.absolute("model", e.Model); exists(path) {
			e.Model = path
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
