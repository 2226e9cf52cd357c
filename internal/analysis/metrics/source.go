package metrics

// Source is something that a figure rests on. The analysis has a check for each.
type Source string

// What the requests must show.
const (
	// Work is the load that the plan declares: its conditions, its classes of prompts, enough requests.
	Work Source = "the planned work"
	// Timing is edgesoak's own stamps on each request.
	Timing Source = "request times"
	// Schedule is an open loop's arrivals, sent on time.
	Schedule     Source = "the schedule of arrivals"
	TokenCounts  Source = "output token counts"
	PromptCounts Source = "prompt token counts"
	// Length is the length of replies that the plan fixes.
	Length Source = "the length of replies"
	// Deadline is that length too, but only where the SLO has a deadline.
	Deadline Source = "the length of replies under a deadline"
	Marks    Source = "the product's marks"
	Answers  Source = "answer checks"
	// Probabilities are those of the server, or of a trusted model that reads its answers.
	Probabilities Source = "the probabilities of tokens"
	ServerTimers  Source = "the server's own timers"
	ServerTotals  Source = "the server's own counters"
	CacheCounts   Source = "cached token counts"
	ToolOutput    Source = "the engine tool's output"
)

// The sensors. Their values read well after "there is no".
const (
	SensorMeter       Source = "power meter"
	SensorTemperature Source = "temperature sensor"
	SensorProbe       Source = "probe"
	SensorTrip        Source = "throttling trip point"
	SensorClock       Source = "CPU clock reading"
	SensorLoad        Source = "CPU load reading"
	SensorThrottle    Source = "throttling indicator"
	SensorProcess     Source = "process to watch"
	SensorHeld        Source = "reading of held memory"
	SensorFiles       Source = "count of open files"
	SensorMemory      Source = "available-memory reading"
	SensorGPUMemory   Source = "GPU memory reading"
	SensorSwapUsed    Source = "swap usage reading"
	SensorSwap        Source = "swap counter"
	SensorOOM         Source = "source of OOM kills"
	SensorExits       Source = "server that edgesoak started"
)

func on(sources ...Source) []Source { return sources }
