package manifest

import (
	"edgesoak/internal/record/reference"
	"edgesoak/trace"
)

// KindFidelity is the request that leads a server through the reference's answers.
const KindFidelity = "fidelity"

// Reference identifies the trusted answers that fidelity groups are held against.
type Reference struct {
	trace.File
	// Model and Quantization are those of the trusted model.
	Model        string          `json:"model"`
	Quantization string          `json:"quantization"`
	Floor        reference.Floor `json:"floor"`
}

// CanBeScored reports whether a trusted model can score the group's answers afterwards. That needs the
// prompt that the model really read, and an answer that it was free to end.
func (g *Group) CanBeScored() bool {
	return g.Kind == KindChat && g.Via == ViaServer && !g.FixedLength && g.InputTokens == 0
}
