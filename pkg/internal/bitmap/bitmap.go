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
	if err != nil {
		return err
	}
	for c := range counts {
		counts[c] += b.before[c]
	}
	return nil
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
		if i++; i%ChunkWords == 0 { // the counts cross a long gap at once
			return b.Select(b.before[i/ChunkWords])
		}
		w = b.Words[i]
	}
	return 64*i + bits.TrailingZeros64(w)
}
