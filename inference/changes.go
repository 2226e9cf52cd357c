package inference

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"edgesoak/trace"
)

// Change is a fact about a server that is no longer as it was.
type Change struct{ Fact, Was, Is string }

func (c Change) String() string {
	return fmt.Sprintf("its %s is %s in place of %s", c.Fact, c.Is, c.Was)
}

// LoadsOnDemand reports whether the server can load its model anew without a launch.
func (s *Server) LoadsOnDemand() bool { return s.host() != nil }

// Changes compares the server, as it runs now, with what [Server.Identify] said of it.
// It loads nothing and hashes nothing. A server that does not answer shows no change.
func (s *Server) Changes(ctx context.Context, first trace.Engine) (changes []Change) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	engine := trace.Engine{Settings: map[string]string{}, Backend: trace.Unknown}
	if s.driver.Identify(ctx, &engine) != nil {
		return nil
	}
	s.describeContainer(&engine)
	was, is := factsOf(first), factsOf(engine)
	for _, fact := range slices.Sorted(maps.Keys(is)) {
		// A launch that no longer tells where its weights are cannot be shown to meet [require].
		told := isKnown(is[fact]) || fact == "backend"
		if told && isKnown(was[fact]) && is[fact] != was[fact] {
			changes = append(changes, Change{fact, was[fact], is[fact]})
		}
	}
	return changes
}

func isKnown(fact string) bool { return fact != "" && fact != trace.Unknown }

func factsOf(engine trace.Engine) map[string]string {
	facts := map[string]string{"build": engine.Build, "backend": engine.Backend, "model": engine.Model, "quantization": engine.Quantization}
	for name, count := range map[string]*int{"context_per_slot": engine.ContextPerSlot, "slots": engine.Slots} {
		if count != nil {
			facts[name] = strconv.Itoa(*count)
		}
	}
	maps.Copy(facts, engine.Settings)
	delete(facts, "models_listed") // a gateway's other models come and go
	return facts
}
