package simd

import "unsafe"

// Streamed runs a Dot kernel, with the same results, on rows of A that may come from memory.
//
// The kernel reads a few rows at once. Adjacent rows look to the hardware's prefetcher like one
// stream that jumps about. Rows from the four quarters of a matrix are four streams that only
// go forward, and on Zen 3 arrive a quarter faster. Reversed rows gain nothing, and are left alone.
func Streamed(dot func(Block), b Block) {
	const (
		streams     = 4
		leastStream = 8 << 10 // bytes, for the prefetcher to get ahead
		leastRow    = 384     // bytes, to repay starting the kernel anew for every four rows
	)
	n := b.M / streams
	if b.Batch > 1 || b.ARow < leastRow || n*b.ARow < leastStream {
		dot(b)
		return
	}
	spread := b // its matrix i is row i of each quarter
	spread.Batch, spread.M, spread.BBatch = n, streams, 0
	spread.ABatch, spread.CBatch, spread.DBatch = b.ARow, b.CRow, b.DRow
	spread.ARow, spread.CRow, spread.DRow = n*b.ARow, n*b.CRow, n*b.DRow
	dot(spread)
	if done := n * streams; done < b.M {
		b.A, b.C, b.D = unsafe.Add(b.A, done*b.ARow), unsafe.Add(b.C, done*b.CRow), unsafe.Add(b.D, done*b.DRow)
		b.M -= done
		dot(b)
	}
}
