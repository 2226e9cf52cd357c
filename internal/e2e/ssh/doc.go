// Package ssh tests headless runs and their way home through a real OpenSSH
// server on loopback, and the service's unit against real systemd tools. Its
// tests have the build tag ssh, and `make test-ssh` runs them.
package ssh
