// Package isa reports and chooses the set of kernels: portable, avx2, avx512 or neon.
package isa

import "gokern/internal/simd"

// Supported returns the sets that this CPU can run, slowest first.
func Supported() []string { return simd.Names() }

// Active returns the set in use: the fastest one, unless Use chose another.
func Active() string { return simd.Active().Name }

// Use selects one of the supported sets. No operation may be under way.
func Use(name string) error { return simd.Use(name) }
