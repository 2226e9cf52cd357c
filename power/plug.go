package power

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"edgesoak/power/internal/plug"
	"edgesoak/power/internal/source"
)

// smartPlug is a wall meter that answers over HTTP.
type smartPlug struct {
	identify plug.Make
	silence  string // the likely fix for a plug that says nothing
}

// check repeats no faulty value, since it may be a password.
func (smartPlug) check(c Config) error {
	address, err := url.Parse(c.URL)
	switch name := c.PasswordEnv; {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return keyError("url", "must be %s", keyHints["url"])
	case address.User != nil:
		return keyError("url",
			"may hold no user or password, because a plan is copied into every run folder; give them with user and password_env")
	case strings.Trim(address.Path, "/") != "" || strings.ContainsAny(c.URL, "?#"):
		return keyError("url", "may hold no path or query, because a wrong one switches the plug off; give only %s", keyHints["url"])
	case strings.ContainsFunc(name, notInName) || strings.Contains(name, "-") || strings.IndexAny(name, "0123456789") == 0:
		return keyError("password_env", `must be the name of an environment variable, such as "PLUG_PASSWORD", and never the password itself`)
	case c.User != "" && name == "":
		return keyError("password_env", "is needed beside user")
	}
	return nil
}

func (t smartPlug) open(ctx context.Context, c Config, o Options) (source.Source, source.Info, error) {
	options := plug.Options{
		URL: strings.TrimRight(c.URL, "/"), User: cmp.Or(c.User, "admin"), Password: os.Getenv(c.PasswordEnv),
		Interval: wallInterval(c), Lag: duration(c.Lag), Transport: o.plugTransport,
	}
	if c.PasswordEnv != "" && options.Password == "" {
		return nil, source.Info{}, fmt.Errorf("password_env names %s, which is not set; export it (sudo needs --preserve-env=%[1]s)",
			c.PasswordEnv)
	}
	p, info, err := plug.Open(ctx, t.identify, options)
	if err != nil {
		return nil, info, t.explain(c, err)
	}
	return p, info, nil
}

func (t smartPlug) peek(ctx context.Context, c Config, o Options) (source.Reading, source.Info, error) {
	return readOnce(ctx, t, c, o)
}

func (t smartPlug) explain(c Config, err error) error {
	if source.Status(err) == source.NoReply {
		return fmt.Errorf("no answer from %s (%w); check that it is on this network and still has that address, and %s", c.URL, err, t.silence)
	}
	return fmt.Errorf("%s: %w", c.URL, err)
}
