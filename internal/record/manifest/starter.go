package manifest

// How the ids of the starter prompts begin. The first set had checks that small
// working models miss. The second has the same questions, with checks that any
// working chat model passes.
const (
	StarterID     = "starter"
	EasyStarterID = StarterID + "2-"
)
