// Package knobs sets a board's power mode and clocks for a run, and puts them back.
//
// Before each change the old values go to a file on the board, synced, so that
// [Restore] works after a SIGKILL or a power cut too. Every value is read back,
// since nvpmodel and the kernel can both report success and do something else.
// Nothing here reboots a board, or writes a trip point or a current limit.
//
// The caller holds the board's claim (package headless).
package knobs
