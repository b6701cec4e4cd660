package index

import (
	"unsafe"

	"gokern/internal/simd"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A file is a header, any box, the caller's notes, the ids and the rows, which every later release reads, and
// then a cache of what was prepared, which a reader that cannot use it builds again. docs/index.md
// has the format. Its numbers are little-endian, as those of all supported CPUs are.

type fileHeader struct {
	magic          [8]byte
	headerChecksum uint32 // of the rest of the header
	bodyChecksum   uint32
	version        uint32
	cache          uint32 // what follows the rows: see cacheKey

	bytes, points, nextID, notes int64
	firstID                      int64 // if the ids count up from that, or else -1
	options                      optionsRecord
	rows                         uint8 // their dtype
	_                            [7]byte
}

const (
	fileMagic       = "\x89gokern\n"
	fileVersion     = 1
	fileHeaderBytes = int(unsafe.Sizeof(fileHeader{}))

	// The body's checksum is that of those of its blocks, so that threads can share the work.
	checksumBlock = 1 << 20
)

// What a cache holds. The key of noCache says that none helps, and a key of 0 that it was left out.
const (
	noCache = iota
	treeCache
	codesCache
)

// cacheKey is equal in two builds only if they lay that out alike. layout grows when a tree, the
// 8-bit rows or the choice between them changes.
func cacheKey(holds int) uint32 {
	const layout = 1
	if holds == codesCache {
		holds |= simd.Active().Quantised.OffsetA << 8
	}
	return uint32(layout<<24 | holds)
}

func (h *fileHeader) sum() uint32 {
	return checksumOf(unsafe.Slice((*byte)(unsafe.Pointer(&h.bodyChecksum)), fileHeaderBytes-int(unsafe.Offsetof(h.bodyChecksum))))
}

// A checksum is the plan for that of a file's body.
type checksum struct{ bytes, blocksAt int }

func (c *checksum) plan(p *array.Plan, fileBytes int) {
	c.bytes = fileBytes - fileHeaderBytes
	c.blocksAt, p.Cost = p.Reserve(array.Ceil(c.bytes, checksumBlock)+1, 4), p.Cost+c.bytes/8
}

func (c *checksum) run(ctx *parallel.Context, file unsafe.Pointer) (uint32, error) {
	body, sums := sliceIn[byte](file, fileHeaderBytes, c.bytes), sliceIn[uint32](ctx.At(c.blocksAt), 0, array.Ceil(c.bytes, checksumBlock))
	err := ctx.Run(len(sums), ctx.Threads(c.bytes/8), func(_ *parallel.Worker, i int) {
		sums[i] = checksumOf(body[i*checksumBlock : min((i+1)*checksumBlock, c.bytes)])
	})
	return checksumOf(sliceIn[byte](ctx.At(c.blocksAt), 0, 4*len(sums))), err
}

// addCache gives a file's segment the sections of its cache, and reports whether that suits the points.
func (b *builder) addCache(holds int) bool {
	switch {
	case holds == treeCache && b.wantsTree():
		b.addTree()
	case holds == codesCache && b.wantsCodes():
		b.addCodes()
	default:
		return false
	}
	return true
}

// A Save plans and writes the file of an index.
type Save struct {
	header   fileHeader
	box      []float64
	notes    []byte
	built    builder
	checksum checksum
}

// Plan describes the file. Without a cache it is smaller, and slower to load.
func (s *Save) Plan(p *array.Plan, x *Index, notes []byte, cached bool) {
	b := &s.built
	b.sources, b.inFile, s.notes, s.box = x.Segments, true, notes, x.Box
	b.init(&x.Options, x.Rows(), x.Len, fileHeaderBytes+8*len(x.Box)+len(notes))
	s.header = fileHeader{version: fileVersion, points: int64(x.Len), nextID: int64(x.NextID), notes: int64(len(notes)), options: x.record(), rows: uint8(b.rows)}
	if copy(s.header.magic[:], fileMagic); x.Len > 0 {
		b.numberAsSources()
		b.addRows()
		if s.header.firstID = int64(b.first); b.idsAt != 0 {
			s.header.firstID = -1
		}
		// The largest segment has shown whether a tree prunes.
		if cached && x.Segments[0].Tree != nil && b.addCache(treeCache) {
			s.header.cache = cacheKey(treeCache)
		} else if cached && b.addCache(codesCache) {
			s.header.cache = cacheKey(codesCache)
		} else if cached {
			s.header.cache = cacheKey(noCache)
		}
	}
	b.end = array.RoundUp(b.end, 8)
	b.reserve(p)
	s.header.bytes = int64(b.end)
	s.checksum.plan(p, b.end)
	p.Type, p.Shape = array.Uint8.Type(), append(p.Shape, b.end)
}

// Run writes the file, which is aligned to 8 bytes.
func (s *Save) Run(ctx *parallel.Context, file unsafe.Pointer) error {
	b, all := &s.built, sliceIn[byte](file, 0, s.built.end)
	// What pads the sections must not give away what the memory held.
	err := ctx.Split(len(all), 4096, len(all)/8, func(_ *parallel.Worker, lo, hi int) { clear(all[lo:hi]) })
	copy(sliceIn[float64](file, fileHeaderBytes, len(s.box)), s.box)
	if copy(all[fileHeaderBytes+8*len(s.box):], s.notes); err == nil && b.n > 0 {
		err = b.build(ctx, file, s.box)
	}
	if err == nil {
		s.header.bodyChecksum, err = s.checksum.run(ctx, file)
	}
	s.header.headerChecksum = s.header.sum()
	*(*fileHeader)(file) = s.header
	return err
}
