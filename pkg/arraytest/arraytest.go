// Package arraytest gives tests outside pkg arrays that lie between guard pages.
package arraytest

import (
	"testing"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/testkit"
)

// An Arena hands out memory in which one access too far is a fault.
type Arena = testkit.Arena

// NewArena returns an arena with a fixed seed, which is freed when the test ends.
func NewArena(t testing.TB) *Arena { return testkit.NewArena(t) }

// Each calls f on the elements of v in C order.
func Each(v *array.View, f func(i int, element unsafe.Pointer)) { testkit.Each(v, f) }
