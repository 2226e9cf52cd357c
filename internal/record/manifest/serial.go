package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// isSerialKey reports whether a key of [environment] holds the unit's serial number.
func isSerialKey(key string) bool {
	bare := strings.NewReplacer("_", "", "-", "", " ", "", "/", "", ".", "").Replace(strings.ToLower(key))
	return slices.Contains([]string{"serial", "serialnumber", "serialno", "sn", "unitserial", "boardserial"}, bare)
}

// Serial is the unit's serial number, as [environment] gives it, or else empty.
func (c Config) Serial() string {
	for _, key := range slices.Sorted(maps.Keys(c.Environment)) {
		if !isSerialKey(key) {
			continue
		}
		if number, isNumber := c.Environment[key].(float64); isNumber {
			return strconv.FormatFloat(number, 'f', -1, 64)
		}
		return strings.TrimSpace(fmt.Sprint(c.Environment[key]))
	}
	return ""
}

// WithoutSerial is the set-up alone. A serial number names a unit, and units of one design share a set-up.
func (c Config) WithoutSerial() Config {
	c.Environment = maps.Clone(c.Environment)
	maps.DeleteFunc(c.Environment, func(key string, _ any) bool { return isSerialKey(key) })
	return c
}

// SetupID is equal for runs of one set-up. Unlike a stored ConfigID, it is always reckoned by today's rule.
func (m *Manifest) SetupID() string {
	config := m.Config.WithoutSerial()
	if len(config.Environment) == 0 {
		config.Environment = nil
	}
	id, err := canonicalHash(config)
	if err != nil {
		return m.ConfigID
	}
	return id
}

// LoadID is the test_id without the criteria, which judge a run but do not change it.
func (m *Manifest) LoadID() string {
	test := m.FrozenTest()
	test.Criteria = nil
	id, err := canonicalHash(test)
	if err != nil {
		return m.TestID
	}
	return id
}
