package headless

import (
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// withRecord completes the status of a run that was killed from what it had
// recorded. A folder that cannot be read adds nothing.
func (s Status) withRecord() Status {
	if s.Ended || s.Folder == "" {
		return s
	}
	record, err := trace.Open(s.Folder)
	var m manifest.Manifest
	if err != nil || record.Manifest(&m) != nil {
		return s
	}
	s.Simulated, s.ElapsedS = s.Simulated || m.Simulated, record.State().UpToMS/1000
	for event := range record.Events() {
		if event.Kind != trace.EventGroupStart {
			continue
		}
		m.Test.AddStep(event.Group)
		if group := m.Test.Find(event.Group); group != nil && m.Test.Host(group) == nil {
			s.Group, s.Total = group.Name, group.Requests
		}
	}
	s.Done, s.Failed = 0, 0
	for request := range record.Requests() {
		group := m.Test.Find(request.Group)
		if group == nil || group.Role == manifest.RoleCompanion || m.Test.Outermost(group).Name != s.Group {
			continue
		}
		if s.Done++; request.Status == trace.StatusError || request.Status == trace.StatusTimeout {
			s.Failed++
		}
	}
	return s
}
