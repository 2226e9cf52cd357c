package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/child"
	"edgesoak/internal/headless"
	"edgesoak/internal/plain"
	"edgesoak/internal/plan"
)

func init() { verbs = append(verbs, serviceVerb) }

func serviceVerb(flags *globals) *cobra.Command {
	var out, site string
	var install, uninstall bool
	command := &cobra.Command{
		Use:   "service PLAN",
		Short: "Print or install a systemd unit that runs a plan once, at the next boot",
		Long: "Print a systemd unit that runs PLAN once at the next boot, or install it. The unit\n" +
			"disables itself before the load starts, so no verdict, crash or brown-out makes it\n" +
			"loop. Servers run as the plan's user, or else as the user who called this.",
		Example: "  edgesoak service plan.toml\n  sudo edgesoak service plan.toml --install\n  sudo edgesoak service --uninstall",
		Args: func(_ *cobra.Command, args []string) error {
			if (uninstall && len(args) != 0) || (!uninstall && len(args) != 1) {
				return errors.New("name one plan, or give --uninstall alone")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if uninstall {
				return uninstallService(flags.sysroot)
			}
			unit, err := serviceUnit(args[0], site, out, flags.sysroot)
			if err != nil {
				return badInput(err)
			}
			if !install {
				fmt.Print(unit)
				return nil
			}
			if err := headless.Install(flags.sysroot, unit); err != nil {
				return setupFailed(err)
			}
			fmt.Fprintln(os.Stderr, "The plan runs once, at the next boot. To run it now: sudo systemctl daemon-reload && sudo systemctl start edgesoak")
			fmt.Println(plain.Line(headless.UnitPath(flags.sysroot)))
			return nil
		},
	}
	command.Flags().StringVar(&out, "out", "runs", "make the run's folder in `DIR`")
	command.Flags().StringVar(&site, "site", "", "take this device's settings from `FILE`")
	command.Flags().BoolVar(&install, "install", false, "write the unit and arm it for the next boot (needs root)")
	command.Flags().BoolVar(&uninstall, "uninstall", false, "remove the unit")
	command.MarkFlagsMutuallyExclusive("install", "uninstall")
	return command
}

func uninstallService(sysroot string) error {
	removed, err := headless.Uninstall(sysroot)
	if err != nil {
		return setupFailed(err)
	}
	if !removed {
		fmt.Fprintln(os.Stderr, "No unit is installed.")
	}
	return nil
}

// serviceUnit checks the plan now, while someone is there to read the message.
func serviceUnit(planPath, site, out, sysroot string) (string, error) {
	checked, err := plan.Load(planPath, plan.Options{Site: site})
	if err != nil {
		return "", err
	}
	var service headless.Service
	if service.Binary, err = os.Executable(); err != nil {
		return "", err
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	service.Dir, service.Args = checked.Dir, []string{"run"}
	for _, arg := range []struct{ flag, path string }{{"", planPath}, {"--out=", cmp.Or(out, ".")}, {"--site=", site}, {"--sysroot=", sysroot}} {
		if arg.path == "" {
			continue
		}
		if !filepath.IsAbs(arg.path) {
			arg.path = filepath.Join(here, arg.path)
		}
		service.Args, service.Needs = append(service.Args, arg.flag+arg.path), append(service.Needs, arg.path)
	}
	for _, engine := range checked.Engines {
		if filepath.IsAbs(engine.Model) {
			service.Needs = append(service.Needs, engine.Model)
		}
		if engine.APIKeyEnv != "" {
			fmt.Fprintf(os.Stderr, "note: the service reads %s from %s, as a line NAME=value.\n", plain.Line(engine.APIKeyEnv), headless.SecretsFile)
		}
	}
	for _, path := range append([]string{service.Binary}, service.Needs...) {
		if strings.HasPrefix(path, "/tmp/") {
			fmt.Fprintf(os.Stderr, "warning: %s is under /tmp, which most systems empty at boot.\n", plain.Line(path))
			break
		}
	}

	// The service is root, for eBPF, and takes this user as a run under sudo would.
	user, err := child.LookupUser("")
	if err != nil {
		return "", err
	}
	service.Env = []string{"HOME=/root"}
	if user.UID != 0 {
		service.Env = append(service.Env, "SUDO_USER="+user.Name, fmt.Sprint("SUDO_UID=", user.UID), fmt.Sprint("SUDO_GID=", user.GID), "SUDO_HOME="+user.Home)
	}
	return service.Unit()
}
