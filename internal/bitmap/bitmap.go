package bitmap

import (
	"math"
	"math/bits"
	"sort"
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/condition"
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
	seal   *int  // identifies the scanned array, once a scan is complete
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

// sealOf hashes which bytes v reads, in what order, and as what.
func sealOf(v *array.View) int {
	seal := mixed(int(uintptr(v.Data)), int(v.Type.DType))
	for i, n := range v.Shape {
		seal = mixed(mixed(seal, n), v.Strides[i])
	}
	return seal | 1
}

func mixed(seal, x int) int { return int(bits.RotateLeft64(uint64(seal^x)*0x9e3779b97f4a7c15, 31)) }

// A Record is an operation's bitmap of an array: the one that it has just scanned,
// or else the one that an earlier call left in the workspace.
type Record struct {
	Bitmap
	Condition condition.Condition // if not nil, the array is its stand-in
	held      bool
}

// sealOf takes in the condition, if v is its stand-in.
func (r *Record) sealOf(v *array.View) int {
	seal := sealOf(v)
	if r.Condition == nil {
		return seal
	}
	for _, t := range r.Condition {
		seal = mixed(mixed(seal, int(t.Op)), int(math.Float64bits(t.Value)))
	}
	for a := range r.Condition.Arrays {
		seal = mixed(seal, sealOf(a))
	}
	return seal | 1
}

// Open finds the bitmap of v that a scan left in the workspace, unless r holds it.
func (r *Record) Open(ctx *parallel.Context, v *array.View) (err error) {
	if r.held {
		return nil
	}
	if r.Bitmap, err = in(ctx, v.Len()); err == nil && *r.seal != r.sealOf(v) {
		err = array.BadValue.Errorf("the workspace does not hold the Count of this array of %d elements; count first", r.length)
	}
	return err
}

// Scan writes the bitmap of v, which has been checked, to the workspace. It returns its number of ones.
func (r *Record) Scan(ctx *parallel.Context, v *array.View) (n int, err error) {
	if r.Bitmap, err = in(ctx, v.Len()); err != nil {
		return 0, err
	}
	*r.seal, r.before[0] = 0, 0
	if r.length == 0 || r.Condition == nil && r.length <= 64*ChunkWords && v.Contiguous() {
		r.before[len(r.before)-1] = TestOf(v.Type).Row(r.Words, 0, v.Data, r.length)
	} else {
		s := array.New[scan](ctx.Arena)
		s.Bitmap, s.source = r.Bitmap, r.sourceOf(ctx.Arena, v)
		if err := s.run(ctx); err != nil {
			return 0, err
		}
	}
	*r.seal, r.held = r.sealOf(v), true
	return r.Count(), nil
}

func (r *Record) sourceOf(arena *array.Arena, v *array.View) Source {
	if r.Condition != nil {
		return inCOrder(arena, r.Condition, v.Shape)
	}
	return Source{Test: TestOf(v.Type), Data: v.Data, Nest: v.Nest(arena.Nest(len(v.Shape)))}
}

// A scan fills a bitmap of any length from a source of any layout.
type scan struct {
	Bitmap
	source Source
}

func (s *scan) run(ctx *parallel.Context) error {
	counts, cost, perChunk := s.before[1:], s.source.Cost(s.length), (*scan).fill
	if axis := denseAxis(s.source.Nest); axis >= 0 {
		if err := s.source.fillTransposed(ctx, s.Words, axis); err != nil {
			return err
		}
		cost, perChunk = len(s.Words)/4, (*scan).count
	}
	if err := parallel.SplitWith(ctx, len(counts), 1, cost, s, perChunk); err != nil {
		return err
	}
	for c := range counts {
		counts[c] += s.before[c]
	}
	return nil
}

func (s *scan) chunk(c int) []uint64 {
	return s.Words[c*ChunkWords : min((c+1)*ChunkWords, len(s.Words))]
}

// fill writes and counts chunks [lo, hi).
func (s *scan) fill(w *parallel.Worker, lo, hi int) {
	const chunkBits = 64 * ChunkWords
	for c := lo; c < hi; c++ {
		s.before[c+1] = s.source.Fill(w, s.chunk(c), c*chunkBits, min((c+1)*chunkBits, s.length))
	}
}

// count counts chunks that are already written.
func (s *scan) count(_ *parallel.Worker, lo, hi int) {
	for c := lo; c < hi; c++ {
		s.before[c+1] = ones(s.chunk(c))
	}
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
