package systemone

import "os"

// InheritedPrefix starts the variables that Ardana reads as flags, which a test must not inherit.
const InheritedPrefix = "ARDANA_"

// OfflineEnv keeps Ardana off the network, so that it never downloads in a test.
// It keeps the registry that the model was pulled into.
func OfflineEnv() []string {
	env := []string{"ARDANA_LIBRARY=off", "ARDANA_NO_UPDATE_CHECK=1", "HF_HUB_OFFLINE=1"}
	if home := os.Getenv("ARDANA_HOME"); home != "" {
		env = append(env, "ARDANA_HOME="+home)
	}
	return env
}
