// Package guest holds the tests that run inside the virtual machine. Their
// program is the machine's first process, and refuses to run anywhere else,
// because it provokes OOM kills and loads kernel modules.
package guest
