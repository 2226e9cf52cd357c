// Package doctor tells what can be measured on a board and what stands in the
// way, checks a plan against it, and drafts a plan that fits it. It writes to
// no device and starts no server.
package doctor
