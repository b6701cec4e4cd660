package simd

import "unsafe"

// Labels is the kernels that count and sum by label. A key is the number of a cell in a table.
type Labels struct {
	Keys       [4]KeyMaker
	CountEight func(counts *[8]int, src unsafe.Pointer, n, first int)
	AddRows    [2]RowAdder // of float32 and of float64

	// FewClasses is the most classes for which CountEight beats adding to a table. It is a
	// multiple of 8.
	FewClasses int
}

// A KeyMaker appends a digit to each of n keys. See makeKeys.
type KeyMaker func(keys *uint32, labels unsafe.Pointer, n, radix int) (greatest uint64)

// A RowAdder adds rows to a table. See addRows.
type RowAdder func(table, src unsafe.Pointer, keys *uint32, rows *int, n, columns, tableRow, srcRow int)

// The limits of CountEight.
const (
	CountEightStep = 32       // it takes a multiple of this,
	CountEightMost = 252 * 16 // and no more than this: a lane of one byte counts each class
)

func portableLabels(s *Set) {
	s.Labels = Labels{
		Keys:       [4]KeyMaker{makeKeys[uint8], makeKeys[uint16], makeKeys[uint32], makeKeys[uint64]},
		CountEight: countEight,
		AddRows:    [2]RowAdder{addRows[float32], addRows[float64]},
	}
}

// makeKeys sets each of n >= 0 keys to key × radix + label, modulo 2^32. It returns the greatest
// label, or any number from 2^32 up if that is one. It reads each label once, so the result bounds
// the keys even if another thread is writing the labels.
func makeKeys[T unsigned](keys *uint32, labels unsafe.Pointer, n, radix int) (greatest uint64) {
	dst := unsafe.Slice(keys, n)
	for i, label := range span[T](labels, 0, n) {
		dst[i], greatest = dst[i]*uint32(radix)+uint32(label), max(greatest, uint64(label))
	}
	return greatest
}

// inEights completes a vector KeyMaker, which takes a positive multiple of 8 labels of size bytes.
func inEights(size int, vector, rest KeyMaker) KeyMaker {
	return func(keys *uint32, labels unsafe.Pointer, n, radix int) (greatest uint64) {
		whole := n &^ 7
		if whole > 0 {
			greatest = vector(keys, labels, whole, radix)
		}
		if whole < n {
			greatest = max(greatest, rest(at[uint32](unsafe.Pointer(keys), 4*whole), unsafe.Add(labels, size*whole), n-whole, radix))
		}
		return greatest
	}
}

// countEight sets counts[i] to how many of n >= 1 bytes are first + i, which is below 256.
func countEight(counts *[8]int, src unsafe.Pointer, n, first int) {
	*counts = [8]int{}
	for _, label := range span[uint8](src, 0, n) {
		if i := uint(int(label) - first); i < 8 {
			counts[i]++
		}
	}
}

// addRows adds row rows[i] of src to row keys[i] of a table of float64, for each i from 0 to
// n >= 1 in turn. Both have contiguous rows of columns >= 1. It may read Slack keys beyond the last,
// to prefetch their rows.
func addRows[T float32 | float64](table, src unsafe.Pointer, keys *uint32, rows *int, n, columns, tableRow, srcRow int) {
	from := unsafe.Slice(rows, n)
	for i, key := range unsafe.Slice(keys, n) {
		sums := span[float64](table, int(key)*tableRow, columns)
		for j, x := range span[T](src, from[i]*srcRow, columns) {
			sums[j] += float64(x)
		}
	}
}
