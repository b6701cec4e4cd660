// Package gokern has fast kernels for selection, distances, neighbour searches and batched
// matrix products. It needs no cgo.
//
// Each operation is one call that reads an [Array] in place, allocates its result, and uses
// as many threads as the work is worth. Results do not depend on the number of threads, and
// any function may be called from many goroutines at once.
//
// A call looks at its context before it starts and about every 50 ms, and returns the context's
// error once that is done. Every other error matches one of the Err variables under [errors.Is].
//
// For strided arrays, mixed or 16-bit dtypes, or results in memory of your own, use the
// packages under gokern/pkg, which this one calls.
package gokern
