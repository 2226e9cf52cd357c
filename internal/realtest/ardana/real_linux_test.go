//go:build ardana

package ardana

import "os"

const simulated = false

var model = os.Getenv("EDGESOAK_ARDANA_MODEL")

func program() []string { return []string{"ardana"} }
