package bitmap

import (
	"math/bits"
	"sort"
	"unsafe"

	"gokern/pkg/array"
	"gokern/pkg/internal/simd"
	"gokern/pkg/parallel"
)

// ChunkWords is how many words share one stored count.
const ChunkWords = 256

// A Bitmap is the truth of an array's elements, in C order. It lives at the
// start of the workspace, so what a selection writes is fixed by the scan even
// if another thread is changing the array.
type Bitmap struct {
	Words  []uint64
	before []int // the ones before each chunk, and then their total
	seal   *int  // derived from the length, once a scan is complete
	length int
}

func sizes(n int) (words, chunks int) {
	words = n/64 + min(n%64, 1)
	return words, array.Ceil(words, ChunkWords)
}

// Reserve makes room for the bitmap of v. It must be the plan's first reservation.
func Reserve(p *array.Plan, v *array.View) {
	words, chunks := sizes(v.Len())
	p.Reserve(2+chunks+words, 8)
}

func in(ctx *parallel.Context, n int) (Bitmap, error) {
	words, chunks := sizes(n)
	if err := ctx.Check(8 * (2 + chunks + words)); err != nil {
		return Bitmap{}, err
	}
	head := unsafe.Slice((*int)(ctx.At(0)), 2+chunks)
	all := unsafe.Slice((*uint64)(ctx.At(0)), len(head)+words)
	return Bitmap{all[len(head):], head[1:], &head[0], n}, nil
}

func (b *Bitmap) sealed() int { return b.length ^ 0x676f6b65726e2131 }

// Open returns the bitmap of v that Scan left in the workspace.
func Open(ctx *parallel.Context, v *array.View) (Bitmap, error) {
	b, err := in(ctx, v.Len())
	if err == nil && *b.seal != b.sealed() {
		err = array.BadValue.Errorf("the workspace does not hold a scan of %d elements; scan first", b.length)
	}
	return b, err
}

// Scan writes the bitmap of v to the workspace, and returns its number of ones.
func Scan(ctx *parallel.Context, v *array.View) (int, error) {
	if err := v.CheckNumeric("mask"); err != nil {
		return 0, err
	}
	b, err := in(ctx, v.Len())
	if err != nil {
		return 0, err
	}
	*b.seal, b.before[0] = 0, 0
	if b.length <= 64*ChunkWords && v.Contiguous() {
		b.before[len(b.before)-1] = TestOf(v.Type).Row(b.Words, 0, v.Data, b.length)
	} else if err := b.fill(ctx, Source{TestOf(v.Type), v.Data, v.Nest(nil)}); err != nil {
		return 0, err
	}
	*b.seal = b.sealed()
	return b.Count(), nil
}

func (b Bitmap) fill(ctx *parallel.Context, s Source) error {
	counts, cost := b.before[1:], s.Cost(b.length)
	countChunk := func(w *parallel.Worker, words []uint64, first int) int {
		return s.Fill(w, words, first, min(first+64*ChunkWords, b.length))
	}
	if axis := s.denseAxis(); axis >= 0 {
		if err := s.fillTransposed(ctx, b.Words, axis); err != nil {
			return err
		}
		cost = len(b.Words) / 4
		countChunk = func(_ *parallel.Worker, words []uint64, _ int) int { return ones(words) }
	}
	err := ctx.Split(len(counts), 1, cost, func(w *parallel.Worker, lo, hi int) {
		for c := lo; c < hi; c++ {
			first := c * ChunkWords
			counts[c] = countChunk(w, b.Words[first:min(first+ChunkWords, len(b.Words))], 64*first)
		}
	})
	for c := range counts {
		counts[c] += b.before[c]
	}
	return err
}

func ones(words []uint64) int { return simd.Active().Ones(unsafe.SliceData(words), len(words)) }

// Count returns the number of ones.
func (b *Bitmap) Count() int { return b.before[len(b.before)-1] }

// Rank returns the number of ones before a word.
func (b *Bitmap) Rank(word int) int {
	if word == len(b.Words) {
		return b.Count()
	}
	n := b.before[word/ChunkWords]
	if part := word % ChunkWords; part > 0 {
		n += ones(b.Words[word-part : word])
	}
	return n
}

// Select returns the position of the one that has rank ones before it.
func (b *Bitmap) Select(rank int) int {
	chunk := sort.SearchInts(b.before, rank+1) - 1
	rank -= b.before[chunk]
	for i := chunk * ChunkWords; ; i++ {
		w := b.Words[i]
		if n := bits.OnesCount64(w); rank >= n {
			rank -= n
			continue
		}
		for range rank {
			w &= w - 1
		}
		return 64*i + bits.TrailingZeros64(w)
	}
}

// Next returns the position of the first one after position p. There must be one.
func (b *Bitmap) Next(p int) int {
	i, w := p/64, b.Words[p/64]&(^uint64(1)<<(p%64))
	for w == 0 {
		i++
		w = b.Words[i]
	}
	return 64*i + bits.TrailingZeros64(w)
}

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

func (c *Cursor) indices(dst unsafe.Pointer, limit int) {
	done, n := simd.Active().Indices(dst, &c.words[c.Word], len(c.words)-c.Word, 64*c.Word, limit)
	c.Word, c.Rank = c.Word+done, c.Rank+n
}

// Shuffle has one of kernels, if that is worth it, move the true items of size
// bytes between full and packed, which starts at the cursor's rank. It does so for
// each of rows. Like Spill it leaves the last few, and it stays within length.
func (c *Cursor) Shuffle(kernels *[4]simd.Compressor, packed, full unsafe.Pointer, size, length int, rows array.Loop) {
	words, limit := min(len(c.words), length/64)-c.Word, c.Stop-c.Rank-simd.Slack
	kernel := kernels[bits.TrailingZeros(uint(size))]
	// A kernel touches every item of a word, which pays from one true in two cache lines.
	if kernel == nil || words <= 0 || limit <= 0 || 2*limit < words*size {
		return
	}
	var done, n int
	for r := range rows.N {
		done, n = kernel(unsafe.Add(packed, r*rows.Out), unsafe.Add(full, r*rows.A+64*c.Word*size), &c.words[c.Word], words, limit)
	}
	c.Word, c.Rank = c.Word+done, c.Rank+n
}

// Unravel splits positions by the length of the innermost axis: the remainders
// go to coordinates, and the quotients to rest. Either may be positions.
func Unravel(rest, coordinates unsafe.Pointer, positions []int, length int) {
	simd.Active().DivMod(rest, coordinates, unsafe.Pointer(&positions[0]), len(positions), float64(length))
}
