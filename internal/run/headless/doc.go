// Package headless lets a run go on with nobody there: one run a board, a
// status that others can ask for, an orderly stop, leaving the terminal, and
// systemd.
//
// A verb that records makes these calls, in this order:
//
//	if detach && !headless.Detached() {
//		code, err := headless.Detach(os.Stderr) // runs this command line again
//		return &exitError{code, err}
//	}
//	// Once the plan is checked, and before anything is started:
//	ctx, session, err := headless.Begin(ctx, headless.Options{Sysroot: sysroot, OwnerUID: uid})
//	defer func() { session.End(verdict, err) }() // after the seal and the reports
//	// When the folder exists, and as often as there is news:
//	session.Update(func(s *headless.Status) { s.Folder, s.Phase = folder, "starting" })
//	// When the set-up can no longer fail, that is after the probe request:
//	session.Running()
//
// The context ends with the cause [ErrStopped] when someone runs "edgesoak
// stop". SIGINT and SIGTERM stay the verb's to handle, and should do the same.
// One session may span several runs: Update then names the next folder.
package headless
