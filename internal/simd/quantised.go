package simd

// Quantised is the kernels that round float32 rows to 8 bits and multiply them. The portable
// set lacks them, as they would gain it nothing.
//
// A row of 4n codes is n words, and word j has coordinates j, j+n, j+2n and j+3n.
type Quantised struct {
	// Centre stores a u - b, and for each row its largest magnitude and its sum of squares.
	// b is one row.
	Centre func(s Elementwise, largest, norms *float32)

	// Round makes N words from each row of 4N floats. A code is 128 plus the integer nearest to
	// a u, which must be within ±127, and each word is then XORed with flip. It also stores the
	// sum of the squares of what each row has lost.
	Round func(s Elementwise, losses *float32, flip int)

	// Tile and Dot are those of I32's Product, but a step adds four products of bytes. Those
	// of B are signed, and within ±MostB. Those of A are signed, but with OffsetA added.
	Tile, Dot      func(Block)
	OffsetA, MostB int
}
