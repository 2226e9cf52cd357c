package llama

import "strings"

// Understood keeps those of a real server's flags that the simulator takes, each with its value.
// It leaves out the flags that say which model is served, where, and to whom.
func Understood(args []string) (kept []string) {
	for len(args) > 0 {
		words := 1
		if len(args) > 1 && (!strings.HasPrefix(args[1], "-") || strings.Trim(args[1], "-0123456789") == "") {
			words = 2
		}
		o, err := parseOptions(args[:words])
		plain, _ := parseOptions(nil)
		if err == nil && o.model == "" && o.key == plain.key && o.host == plain.host && o.port == plain.port {
			kept = append(kept, args[:words]...)
		}
		args = args[words:]
	}
	return kept
}
