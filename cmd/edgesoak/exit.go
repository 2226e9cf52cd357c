package main

import "fmt"

const (
	exitOK           = 0
	exitRejected     = 1
	exitUsage        = 2
	exitInconclusive = 3
	exitSetup        = 4
)

const exitCodeHelp = `Exit codes:
  0  accepted, or measured (no criteria), or a verb with no verdict succeeded
  1  rejected: a criterion failed
  2  bad usage, plan or input file; nothing was started
  3  inconclusive: unfinished, too few samples, or a needed measurement was lost
  4  the set-up failed: server, meter, [require] or disk`

// exitError carries an exit code out of a verb. With no cause nothing is printed.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

func badInput(cause error) error { return &exitError{exitUsage, cause} }

func setupFailed(cause error) error { return &exitError{exitSetup, cause} }

// verdictExit ends a verb as its verdict does.
func verdictExit(verdict string) error {
	switch verdict {
	case "rejected":
		return &exitError{code: exitRejected}
	case "inconclusive":
		return &exitError{code: exitInconclusive}
	}
	return nil
}
