package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/doctor"
	"edgesoak/internal/plan"
	"edgesoak/internal/run/headless"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/sys/child"
	"edgesoak/power"
)

func init() { verbs = append(verbs, serviceVerb) }

func serviceVerb(flags *globals) *cobra.Command {
	var out, site string
	var install, uninstall, asSearch bool
	command := &cobra.Command{
		Use:   "service PLAN",
		Short: "Print or install a systemd unit that runs a plan once, at the next boot",
		Long: "Print a systemd unit that runs PLAN once at the next boot, or install it. If the\n" +
			"board resets during the run, the next boot does 'edgesoak resume', at most three times,\n" +
			"so nothing makes it loop. Servers run as the plan's user, or else as the user who called\n" +
			"this. The plan's programs and files are checked now, and the unit keeps this shell's PATH.",
		Example: "  edgesoak service plan.toml\n  sudo edgesoak service plan.toml --install\n  sudo edgesoak service --uninstall",
		Args: func(_ *cobra.Command, args []string) error {
			if (uninstall && len(args) != 0) || (!uninstall && len(args) != 1) {
				return errors.New("name one plan, or give --uninstall alone")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if uninstall {
				return uninstallService(flags.sysroot)
			}
			p, err := plan.Load(args[0], plan.Options{Site: site})
			verb := "run"
			if err == nil && (asSearch || p.HasSearch && !command.Flags().Changed("search")) {
				verb = "search"
				_, err = plan.LoadSearch(args[0], plan.Options{Site: site})
			}
			if err != nil {
				return badInput(err)
			}
			if err := checkForBoot(command.Context(), p, flags.sysroot, install); err != nil {
				return setupFailed(fmt.Errorf("%s would not run at boot:\n%w", args[0], err))
			}
			unit, err := serviceUnit(p, verb, args[0], site, out, flags.sysroot)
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
			fmt.Fprintln(os.Stderr,
				"The plan runs once, at the next boot. To run it now: sudo systemctl daemon-reload && sudo systemctl start edgesoak")
			fmt.Println(usertext.SafeLine(headless.UnitPath(flags.sysroot)))
			return nil
		},
	}
	command.Flags().StringVar(&out, "out", "runs", "make the run's folder in `DIR`")
	command.Flags().StringVar(&site, "site", "", "take this device's settings from `FILE`")
	command.Flags().BoolVar(&install, "install", false, "write the unit and arm it for the next boot (needs root)")
	command.Flags().BoolVar(&asSearch, "search", false, "search, as is the default for a plan with a [search]; --search=false runs it once")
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

// checkForBoot finds what would cost the one run, while someone is there to read the message.
func checkForBoot(ctx context.Context, p *plan.Plan, sysroot string, installing bool) error {
	// From here on, programs are looked for as the unit will.
	if err := os.Setenv("PATH", unitPath()); err != nil {
		return err
	}
	faults := []error{doctor.CheckForBoot(ctx, p)}
	if err := knobs.Check(sysroot, p.Board); !errors.Is(err, knobs.ErrNeedsRoot) { // the unit has root
		faults = append(faults, err)
	}
	for _, variable := range p.KeyVariables() {
		// Whoever only prints the unit can still add the line before installing it.
		if err := headless.CheckSecret(sysroot, variable); err != nil && installing {
			faults = append(faults, err)
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "warning: %s.\n", usertext.SafeLine(err.Error()))
		}
	}
	if os.Getenv("LD_LIBRARY_PATH") != "" {
		fmt.Fprintln(os.Stderr,
			"warning: this shell sets LD_LIBRARY_PATH, and the unit does not; if a program needs it, put it in that program's env in the plan.")
	}
	return errors.Join(faults...)
}

// unitPath is this shell's PATH, without the folders that depend on where one stands.
func unitPath() string {
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool { return !filepath.IsAbs(folder) })
	return strings.Join(folders, ":")
}

func serviceUnit(checked *plan.Plan, verb, planPath, site, out, sysroot string) (unit string, err error) {
	var service headless.Service
	if service.Binary, err = os.Executable(); err != nil {
		return "", err
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	service.Dir, service.Args = checked.Dir, []string{verb}
	service.Network = slices.ContainsFunc(checked.Meters, func(meter power.Config) bool { return meter.URL != "" })
	for _, arg := range []struct{ flag, path string }{
		{"", planPath}, {"--out=", cmp.Or(out, ".")}, {"--site=", site}, {"--sysroot=", sysroot},
	} {
		if arg.path == "" {
			continue
		}
		if !filepath.IsAbs(arg.path) {
			arg.path = filepath.Join(here, arg.path)
		}
		service.Args, service.Needs = append(service.Args, arg.flag+arg.path), append(service.Needs, arg.path)
		switch arg.flag {
		case "--out=":
			service.Tidy = []string{"resume", arg.path, "--no-load"}
		case "--sysroot=":
			service.Tidy = append(service.Tidy, arg.flag+arg.path)
		}
	}
	service.Args = append(service.Args, "--"+bootFlag)
	// The service is root, for eBPF, and takes this user as a run under sudo would.
	user, err := child.LookupUser("")
	if err != nil {
		return "", err
	}
	service.Needs = append(service.Needs, filesOf(checked, user)...)
	warnOfTemporary(append([]string{service.Binary}, service.Needs...))
	service.Env = []string{"HOME=/root", "PATH=" + cmp.Or(unitPath(), user.Path)}
	if user.UID != 0 {
		service.Env = append(service.Env, "SUDO_USER="+user.Name, fmt.Sprint("SUDO_UID=", user.UID),
			fmt.Sprint("SUDO_GID=", user.GID), "SUDO_HOME="+user.Home)
	}
	return service.Unit()
}

// filesOf lists the models, programs and product files that a plan names.
func filesOf(p *plan.Plan, user *child.User) (paths []string) {
	addProgram := func(command, env []string) {
		if path, err := (child.Spec{Command: command, Dir: p.Dir, Env: env, User: user}).LookPath(); err == nil {
			paths = append(paths, path)
		}
	}
	for _, engine := range p.Engines {
		if addProgram(engine.Command, engine.Env); engine.Kind == plan.KindLlamaCpp && engine.Model != "" {
			paths = append(paths, engine.Model)
		}
	}
	for _, task := range p.Background {
		addProgram(task.Command, task.Env)
	}
	if p.Product != nil {
		addProgram(p.Product.Command, p.Product.Env)
		paths = append(paths, p.Product.Files...)
	}
	return paths
}

func warnOfTemporary(paths []string) {
	for _, path := range paths {
		for _, folder := range []string{"/tmp", "/dev/shm", "/run/user"} {
			if strings.HasPrefix(path, folder+"/") {
				fmt.Fprintf(os.Stderr, "warning: %s is under %s, which most systems empty at boot.\n", usertext.SafeLine(path), folder)
				return
			}
		}
	}
}
