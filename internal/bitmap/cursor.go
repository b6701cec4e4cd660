package bitmap

import (
	"math"
	"math/bits"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Cursor walks the ones of a range of words.
type Cursor struct {
	words      []uint64
	Word       int // the next one to read
	Rank, Stop int // of the next one, and of the first that is not wanted
}

// Range returns a cursor over words [lo, hi) that stops at rank limit.
func (b *Bitmap) Range(lo, hi, limit int) Cursor {
	return Cursor{b.Words[:hi], lo, b.Rank(lo), min(b.Rank(hi), limit)}
}

// Block is the most positions that Take returns, less simd.Slack. They stay in
// the first cache.
const Block = 1024

// Buffer returns scratch for Take.
func Buffer(w *parallel.Worker) []int { return parallel.Make[int](w, Block+simd.Slack) }

// Take returns the next positions, and the rank of the first. At the end there are none.
func (c *Cursor) Take(buf []int) (positions []int, rank int) {
	if rank = c.Rank; rank >= c.Stop {
		return nil, rank
	}
	c.indices(unsafe.Pointer(&buf[0]), min(Block, c.Stop-rank))
	return buf[:min(c.Rank, c.Stop)-rank], rank
}

// Spill stores positions straight into dst, at their ranks. It leaves to Take
// the last few, whose wide stores would land in another thread's part.
func (c *Cursor) Spill(dst unsafe.Pointer) {
	if limit := c.Stop - c.Rank - simd.Slack; limit > 0 {
		c.indices(unsafe.Add(dst, 8*c.Rank), limit)
	}
}

// Drain is Spill to the end, with a plain loop for the last few. It needs no
// scratch, but passes slowly over long stretches of zeros.
func (c *Cursor) Drain(dst unsafe.Pointer) {
	c.Spill(dst)
	positions, rank := unsafe.Slice((*int)(dst), c.Stop), c.Rank
	for i := c.Word; rank < len(positions); i++ {
		w := c.words[i]
		part := positions[rank:min(rank+bits.OnesCount64(w), len(positions))]
		if w == math.MaxUint64 {
			for j := range part {
				part[j] = 64*i + j
			}
		} else {
			for j := range part {
				part[j], w = 64*i+bits.TrailingZeros64(w), w&(w-1)
			}
		}
		rank += len(part)
	}
	c.Rank = rank
}

func (c *Cursor) indices(dst unsafe.Pointer, limit int) {
	done, n := simd.Active().Indices(dst, &c.words[c.Word], len(c.words)-c.Word, 64*c.Word, limit)
	c.Word, c.Rank = c.Word+done, c.Rank+n
}

// Shuffle has one of kernels, if that is worth it, move the true items of size
// bytes between full and packed, which starts at the cursor's rank. It does so for
// each of rows. Like Spill it leaves the last few, and it stays within length.
func (c *Cursor) Shuffle(w *parallel.Worker, kernels *[4]simd.Compressor, packed, full unsafe.Pointer, size, length int, rows array.Loop) {
	// An item of another size is a few parts that the kernels do take.
	class := min(bits.TrailingZeros(uint(size)), len(kernels)-1)
	parts, kernel := size>>class, kernels[class]
	words, limit := min(len(c.words), length/64)-c.Word, c.Stop-c.Rank-simd.Slack
	if kernel == nil || parts > maxParts || words <= 0 || limit <= 0 {
		return
	}
	// A kernel touches every item of a word. On whole items that pays from one true
	// in two cache lines, and on parts only from more.
	if 2*limit < words*size || parts > 1 && limit < words*minOnes(parts, size) {
		return
	}
	mask := c.words[c.Word:][:words]
	if parts > 1 {
		for n := ones(mask); n > limit; mask = mask[:len(mask)-1] {
			n -= bits.OnesCount64(mask[len(mask)-1])
		}
		mask, limit = spread(w, mask, parts), limit*parts+1 // so the kernel never stops within an item
	}
	var done, n int
	for r := range rows.N {
		done, n = kernel(unsafe.Add(packed, r*rows.Out), unsafe.Add(full, r*rows.A+64*c.Word*size), unsafe.SliceData(mask), len(mask), limit)
	}
	c.Word, c.Rank = c.Word+done/parts, c.Rank+n/parts
}

// maxParts is the most times that the bits of a byte can repeat and still make one store.
const maxParts = 7

// minOnes is the ones in a word from which moving items in parts beats moving them one by one.
func minOnes(parts, size int) int {
	if parts > 3 && simd.Active().Expand[0] != nil { // compressing a whole vector is one instruction
		return 12 + size/2
	}
	return 4*parts + size
}

// repeated[n][b] has each bit of the byte b n times.
var repeated = func() (table [maxParts + 1][256]uint64) {
	for n := range table {
		for b := 1; b < 256; b++ {
			table[n][b] = table[n][b>>1]<<n | uint64(b&1)*(1<<n-1)
		}
	}
	return table
}()

// spread returns words with each bit n times.
func spread(w *parallel.Worker, words []uint64, n int) []uint64 {
	wide, table := parallel.Make[uint64](w, n*len(words)+1), &repeated[n]
	dst := unsafe.Pointer(&wide[0])
	for i, b := range unsafe.Slice((*uint8)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words)) {
		*(*uint64)(unsafe.Add(dst, i*n)) = table[b]
	}
	return wide[:len(wide)-1]
}

// Unravel splits positions by the length of the innermost axis: the remainders
// go to coordinates, and the quotients to rest. Either may be positions.
func Unravel(rest, coordinates unsafe.Pointer, positions []int, length int) {
	simd.Active().DivMod(rest, coordinates, unsafe.Pointer(&positions[0]), len(positions), float64(length))
}
