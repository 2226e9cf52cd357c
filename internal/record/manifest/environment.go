package manifest

// The keys of [environment] from which figures are reckoned. All others are only notes.
const (
	KeyAmbientC        = "ambient_c"
	KeyBatteryWh       = "battery_wh"
	KeyRequestsPerHour = "requests_per_hour"
)

// AmbientProbe is the name of the probe that measures the room.
const AmbientProbe = "ambient"

// EnvironmentNumber returns the value of one of those keys, if it is a number that figures can use.
// The table takes any note, so a plan may well hold battery_wh = "two cells".
func EnvironmentNumber(environment map[string]any, key string) (value float64, usable bool) {
	switch number := environment[key].(type) {
	case int64: // in a plan
		value = float64(number)
	case float64:
		value = number
	default:
		return 0, false
	}
	return value, key == KeyAmbientC || value > 0 || value == 0 && key == KeyRequestsPerHour
}

// TasksBeside lists the background tasks that run for all of a group's time: its own,
// and those of the groups that it runs inside or alongside.
func (t *Test) TasksBeside(group *Group) (names []string) {
	for ; group != nil; group = t.Host(group) {
		names = append(names, group.Background...)
		for _, companion := range t.Inside(group.Name, RoleCompanion) {
			names = append(names, companion.Background...)
		}
	}
	return names
}
