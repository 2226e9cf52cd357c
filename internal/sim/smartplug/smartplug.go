// Package smartplug simulates the local HTTP of Shelly and Tasmota plugs.
//
// It shares no code with the driver, so that a slip in one shows in the other.
package smartplug

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Kind is a plug's make and generation.
type Kind string

// The kinds.
const (
	ShellyGen1 Kind = "shelly_gen1"
	ShellyGen2 Kind = "shelly_gen2"
	ShellyPM   Kind = "shelly_pm" // a later one with no relay
	Tasmota    Kind = "tasmota"
)

// Plug is an [http.Handler]. Set its fields before it serves.
type Plug struct {
	Kind     Kind
	Watts    func() float64
	Password string // of the user admin; "" asks for none
	WattRes  int    // Tasmota's decimals
	// NotARead is told of every request that could have switched the relay or changed a setting.
	NotARead func(request string)

	mu         sync.Mutex
	updated    time.Time
	joules     float64
	byMinute   float64 // the joules at the last full minute
	nonce, use int
}

// nonceUses is how often a nonce is accepted.
const nonceUses = 30

func (p *Plug) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	query := r.URL.Query()
	request := strings.TrimSpace(r.URL.Path + " " + query.Get("cmnd"))
	for _, key := range []string{"cmnd", "id", "user", "password"} {
		if len(query[key]) == 1 {
			delete(query, key)
		}
	}
	reads := []string{"/shelly", "/status", "/rpc/Switch.GetStatus", "/rpc/PM1.GetStatus", "/cm Status 10", "/cm Status 8"}
	if r.Method != http.MethodGet || len(query) > 0 || !slices.Contains(reads, request) {
		p.NotARead(r.Method + " " + r.RequestURI)
		http.Error(w, "the relay is now off", http.StatusTeapot)
		return
	}
	body := p.reply(request)
	switch {
	case body == "":
		http.NotFound(w, r)
	case request != "/shelly" && !p.admits(w, r):
		http.Error(w, `{"WARNING":"Need user=<username>&password=<password>"}`, http.StatusUnauthorized)
	default:
		fmt.Fprint(w, body)
	}
}

func (p *Plug) reply(request string) string {
	watts, now := p.Watts(), time.Now()
	if !p.updated.IsZero() {
		p.joules += watts * now.Sub(p.updated).Seconds()
	}
	if now.Minute() != p.updated.Minute() {
		p.byMinute = p.joules
	}
	p.updated = now
	const volts, before = 230.1, 3600 * 6205
	amps := watts / volts / 0.6
	switch string(p.Kind) + " " + request {
	case "shelly_gen1 /shelly":
		return fmt.Sprintf(`{"type":"SHPLG-S","auth":%t,"num_outputs":1,"num_meters":1}`, p.Password != "")
	case "shelly_gen1 /status":
		return fmt.Sprintf(`{"relays":[{"ison":true}],"meters":[{"power":%.2f,"is_valid":true,"timestamp":%d,"total":%.0f}]}`,
			watts, now.Unix()+7200, math.Floor((before+p.byMinute)/60))
	case "shelly_gen2 /shelly", "shelly_pm /shelly":
		return fmt.Sprintf(`{"id":"simulated","gen":3,"auth_en":%t}`, p.Password != "")
	case "shelly_gen2 /rpc/Switch.GetStatus":
		return fmt.Sprintf(`{"id":0,"output":true,"apower":%.1f,"voltage":%.1f,"current":%.3f,"aenergy":{"total":%.3f}}`,
			watts, volts, amps, (before+p.joules)/3600)
	case "shelly_pm /rpc/PM1.GetStatus":
		return fmt.Sprintf(`{"id":0,"apower":%.1f,"voltage":%.1f,"current":%.3f,"aenergy":{"total":%.3f}}`,
			watts, volts, amps, (before+p.byMinute)/3600)
	case "tasmota /cm Status 10", "tasmota /cm Status 8":
		return fmt.Sprintf(`{"StatusSNS":{"Time":"%s","ENERGY":{"Total":%.3f,"Power":%.*f,"Factor":0.60,"Voltage":%.0f,"Current":%.3f}}}`,
			now.Format("2006-01-02T15:04:05"), math.Floor((before+p.joules)/3600)/1000, p.WattRes, watts, volts, amps)
	}
	return ""
}

func (p *Plug) admits(w http.ResponseWriter, r *http.Request) bool {
	switch user, password, _ := r.BasicAuth(); {
	case p.Password == "":
		return true
	case p.Kind == Tasmota:
		return r.URL.Query().Get("user") == "admin" && r.URL.Query().Get("password") == p.Password
	case p.Kind == ShellyGen1:
		return user == "admin" && password == p.Password
	}
	given := map[string]string{}
	for field := range strings.SplitSeq(strings.TrimPrefix(r.Header.Get("Authorization"), "Digest "), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		given[name] = strings.Trim(value, `"`)
	}
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	want := hash(fmt.Sprintf("%s:%d:%s:%s:auth:%s",
		hash("admin:simulated:"+p.Password), p.nonce, given["nc"], given["cnonce"], hash("GET:"+r.RequestURI)))
	if count, _ := strconv.ParseInt(given["nc"], 16, 32); given["response"] == want && int(count) > p.use && count <= nonceUses {
		p.use = int(count)
		return true
	}
	p.nonce, p.use = p.nonce+1, 0
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Digest qop="auth", realm="simulated", nonce="%d", algorithm=SHA-256`, p.nonce))
	return false
}
