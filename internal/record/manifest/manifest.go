// Package manifest holds the types of manifest.json: everything about a run
// that is frozen before its first request.
package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"edgesoak/trace"
)

// Format is the version of the run folder that this build writes.
const Format = 1

// What a folder records.
const (
	ModeRun    = "run"
	ModeTrial  = "trial"  // two requests a group, and no verdict
	ModeRecord = "record" // telemetry alone
)

// Manifest is manifest.json.
type Manifest struct {
	Format            int    `json:"format"`
	RunID             string `json:"run_id"`
	Name              string `json:"name"`
	Mode              string `json:"mode"`
	TestStartUTC      string `json:"test_start_utc"`
	MonotonicOriginNS int64  `json:"monotonic_origin_ns"`
	BootID            string `json:"boot_id"`
	Simulated         bool   `json:"simulated"`
	Agent             Agent  `json:"agent"`
	// PstoreAtStart has the hashes of the crash logs that the board held before the run. It is nil if they could not be read.
	PstoreAtStart []string `json:"pstore_at_start"`
	// WtmpAtStart is the length of the login record before the run. What comes after it shows each later boot.
	WtmpAtStart int64 `json:"wtmp_at_start,omitempty"`
	// SiteName is what a site file calls the set-up. Descriptions are by the plan's
	// names for its groups. Both stand outside Test and Config, so they enter neither id.
	SiteName     string            `json:"site_name,omitempty"`
	Descriptions map[string]string `json:"descriptions,omitempty"`

	TelemetryPath       string  `json:"telemetry_path"`
	TelemetryIntervalMS float64 `json:"telemetry_sample_interval_ms"`
	TelemetryAlignment  string  `json:"telemetry_clock_alignment"`
	FlushIntervalMS     float64 `json:"flush_interval_ms"`
	// SystemPowerSource names the meter behind the power figures; nil without one.
	SystemPowerSource *string     `json:"system_power_source"`
	Channels          Channels    `json:"channels"`
	MemoryWatch       MemoryWatch `json:"memory_watch"`
	// TimingBoundaries say where each latency starts and stops.
	TimingBoundaries map[string]string `json:"timing_boundaries"`
	// Commands are the effective command lines, by engine. They hold ports and
	// paths, so they stay out of Config.
	Commands map[string][]string `json:"commands,omitempty"`
	Launches map[string]Launch   `json:"launches,omitempty"`
	// PlanPath and SitePath let "edgesoak resume" find a plan's on_end and textfile. They are empty for a plan with neither.
	PlanPath string `json:"plan_path,omitempty"`
	SitePath string `json:"site_path,omitempty"`
	// PromptClasses holds, for each group with several classes, the number of the request at which each is first due.
	PromptClasses map[string]map[string]int `json:"prompt_classes,omitempty"`

	Test     Test   `json:"test"`
	TestID   string `json:"test_id"`
	Config   Config `json:"config"`
	ConfigID string `json:"config_id"`

	// PlannedGroups keeps Test.Groups as they were frozen, once [Manifest.SpellOutRanges] has changed them.
	PlannedGroups []Group `json:"-"`
}

// Agent is the build of edgesoak that made the run.
type Agent struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Host    string `json:"host"`
}

// Channels lists every column and meter; in JSON, as one array.
type Channels struct {
	Columns []trace.Channel
	Meters  []trace.Meter
}

// MemoryWatch says how OOM kills were watched: "ebpf", "kmsg", "vmstat" or "none".
type MemoryWatch struct {
	Method string `json:"method"`
	Reason string `json:"reason,omitempty"`
}

// Config is what is tested. It holds no port, path, time or measured value.
type Config struct {
	Board         trace.Board             `json:"board"`
	BoardSettings BoardSettings           `json:"board_settings,omitzero"`
	Engines       map[string]trace.Engine `json:"engines"`
	Product       *Product                `json:"product,omitempty"`
	Meters        []trace.Meter           `json:"meters"`
	Environment   map[string]any          `json:"environment"`
	Limits        Limits                  `json:"limits"`
}

// Product identifies the product's own path.
type Product struct {
	Kind     string       `json:"kind"`
	Resident bool         `json:"resident,omitempty"`
	Files    []trace.File `json:"files"`
	// Background names the tasks that ran for it throughout.
	Background []string `json:"background,omitempty"`
	// Command is the product's, without the folders of its paths.
	Command string `json:"command,omitempty"`
	// Env holds the plan's variables: a harmless value as it is, and any other as a fingerprint.
	Env map[string]string `json:"env,omitempty"`
}

// Limits stop the load when reached. They belong to the device, since a site
// file may set them.
type Limits struct {
	MaxTemperatureC *float64 `json:"max_temperature_c"`
}

// Stamp sets TestID and ConfigID from what Test and Config now hold.
func (m *Manifest) Stamp() (err error) {
	if m.TestID, err = canonicalHash(m.Test); err != nil {
		return fmt.Errorf("hash the test: %w", err)
	}
	if m.ConfigID, err = canonicalHash(m.Config.WithoutSerial()); err != nil {
		return fmt.Errorf("hash the set-up: %w", err)
	}
	return nil
}

// canonicalHash is the SHA-256 of v as compact JSON with sorted keys.
func canonicalHash(v any) (string, error) {
	text, err := json.Marshal(v)
	if err != nil {
		return "", err
	}
	var generic any
	if err := json.Unmarshal(text, &generic); err != nil {
		return "", err
	}
	if text, err = json.Marshal(generic); err != nil {
		return "", err
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:]), nil
}
