//go:build ardana

package decisions

import "os"

const simulated = false

var model = os.Getenv("EDGESOAK_ARDANA_MODEL")

func program() []string { return []string{"ardana"} }
