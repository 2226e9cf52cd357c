// Package vm tests the arm64 binary on a real arm64 kernel in QEMU: OOM kills,
// swap, I2C and serial devices, and power cuts. Run it with make test-vm. The
// tests that run inside the machine are in the guest package.
package vm
