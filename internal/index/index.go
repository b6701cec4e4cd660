// Package index keeps points ready to be searched, while some come and others go.
//
// An index is a short list of parts: flat buffers that the caller owns, and that are never changed.
// Part i holds segment i, and the last also starts with the head, which describes them all and says
// which points have been removed. A change makes one new part, which replaces some of the last. So a
// search sees one state, and takes no lock. A part holds no address, and serves a forked child, but
// its layout belongs to one build on one CPU. For other ones there is the file.
package index

import (
	"bytes"
	"hash/crc32"
	"math"
	"sync"
	"unsafe"

	"gokern/internal/metric"
	"gokern/internal/neighbors"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
)

// MaxParts is the most that an index has. See growth.
const MaxParts = 20

// Options are what an index is for.
type Options struct {
	Metric   metric.Metric
	Columns  int
	Packed   bool // each byte of a row is eight coordinates
	Periodic bool
	Box      []float64   // then, the period of each column
	Given    array.DType // to which all the points that were given promote
	Fixed    array.DType // of the distances; or Auto, and it follows from Given and the queries
}

// Result returns the dtype of the distances among the points themselves.
func (o *Options) Result() array.DType {
	if o.Fixed != array.Auto {
		return o.Fixed
	}
	return pairwise.DefaultDType(o.Given, o.Given)
}

// stored returns the dtype in which rows are kept. Rounding them to the result changes no
// distance, but widening them would waste memory, and a truth is not rounded.
func (o *Options) stored() array.DType {
	if o.Given.Size() <= o.Result().Size() || o.Metric.OfTable != nil {
		return o.Given
	}
	return o.Result()
}

// optionsRecord is Options in a head or a file.
type optionsRecord struct {
	name                           [32]byte
	order                          float64
	columns                        int64
	packed, given, fixed, periodic uint8 // a float64 for each column follows the head or the header if the last is 1
	_                              [4]byte
}

func (o *Options) record() (r optionsRecord) {
	r = optionsRecord{order: o.Metric.Order, columns: int64(o.Columns), given: uint8(o.Given), fixed: uint8(o.Fixed)}
	if copy(r.name[:], o.Metric.Name()); o.Packed {
		r.packed = 1
	}
	if o.Periodic {
		r.periodic = 1
	}
	return r
}

func (r *optionsRecord) boxBytes() int {
	return 8 * int(min(r.periodic, 1)) * int(min(uint64(r.columns), 1<<47))
}

func (r *optionsRecord) options() (o Options, err error) {
	o = Options{Columns: int(r.columns), Packed: r.packed != 0, Periodic: r.periodic != 0, Given: array.DType(r.given), Fixed: array.DType(r.fixed)}
	if name := unsafe.String(&r.name[0], max(bytes.IndexByte(r.name[:], 0), 0)); math.IsNaN(r.order) {
		o.Metric, err = metric.Resolve(name, nil, true)
	} else {
		o.Metric, err = metric.Resolve("", &r.order, true)
	}
	return o, err
}

// A head is followed by any box, a segmentRecord for each segment, and their bitmaps of live points.
type head struct {
	magic    uint64
	stamp    uint64 // tells this part from others; a file has its checksums here
	checksum uint64 // of all that follows, up to the bitmaps

	bytes, nextID, segments int
	options                 optionsRecord
}

const (
	headMagic = 0x676f6b65726e2135
	headBytes = int(unsafe.Sizeof(head{}))
)

// castagnoli takes a while to make, which a program without an index is spared.
var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

func checksumOf(bytes []byte) uint32 { return crc32.Checksum(bytes, castagnoli()) }

func (h *head) records() []segmentRecord {
	return unsafe.Slice((*segmentRecord)(unsafe.Add(unsafe.Pointer(h), min(h.segments, 1)*(headBytes+h.options.boxBytes()))), h.segments)
}

// end returns the offset of the bitmaps.
func (h *head) end() int { return headBytes + h.options.boxBytes() + h.segments*recordBytes }

func (h *head) sum() uint64 {
	n := h.end() - int(unsafe.Offsetof(h.bytes))
	return uint64(checksumOf(unsafe.Slice((*byte)(unsafe.Pointer(&h.bytes)), n)))
}

// An Index views its parts.
type Index struct {
	Options
	Segments    []neighbors.Segment
	Len, NextID int // the live points, and those that there have ever been
	Parts       int

	records []segmentRecord
	first   [1]neighbors.Segment
}

var errNoIndex = array.BadValue.Errorf("index is not the whole, aligned result of building an index")

// isBuffer reports whether v is aligned, contiguous bytes, and at least so many.
func isBuffer(v *array.View, least int) bool {
	return v.Type.DType == array.Uint8 && len(v.Shape) == 1 && v.Contiguous() && uintptr(v.Data)%8 == 0 && v.Len() >= least
}

// OpenHead views all but the Segments of the index whose last part is v.
func OpenHead(arena *array.Arena, v *array.View) (*Index, error) {
	if err := v.Check("index"); err != nil {
		return nil, err
	}
	h := (*head)(v.Data)
	if !isBuffer(v, headBytes) || h.magic != headMagic || h.bytes != v.Len() ||
		uint(h.segments) >= MaxParts || uint(h.end()) > uint(h.bytes) || h.checksum != h.sum() {
		return nil, errNoIndex
	}
	x := array.New[Index](arena)
	x.NextID, x.records, x.Parts = h.nextID, h.records(), h.segments+1
	for i := range x.records {
		if x.Len += x.records[i].live; x.records[i].stamp == h.stamp {
			x.Parts = h.segments
		}
	}
	var err error
	x.Options, err = h.options.options()
	x.Box = sliceIn[float64](v.Data, headBytes, h.options.boxBytes()/8)
	return x, err
}

// Open views an index, given its parts in order.
func Open(arena *array.Arena, parts []*array.View) (*Index, error) {
	if len(parts) == 0 {
		return nil, errNoIndex
	}
	last := parts[len(parts)-1]
	x, err := OpenHead(arena, last)
	if err != nil {
		return nil, err
	}
	if len(parts) != x.Parts {
		return nil, array.BadValue.Errorf("the index has %d parts, but %d were given", x.Parts, len(parts))
	}
	if x.Segments = x.first[:]; len(x.records) > 1 {
		x.Segments = array.New[[MaxParts]neighbors.Segment](arena)[:]
	}
	x.Segments = x.Segments[:len(x.records)]
	for i := range x.records {
		r, part := &x.records[i], parts[i]
		if err := part.Check("index"); err != nil {
			return nil, err
		}
		if !isBuffer(part, 16) || part.Len() != r.bytes || (*[2]uint64)(part.Data)[1] != r.stamp {
			return nil, array.BadValue.Errorf("part %d of the index is not the one that it was built on, or has been overwritten", i)
		}
		if r.open(arena, &x.Segments[i], part.Data, x.Columns); r.liveAt != 0 {
			x.Segments[i].Live = sliceIn[uint64](last.Data, r.liveAt, neighbors.Words(r.n))
		}
	}
	return x, nil
}

// Rows returns the dtype in which the live points can be given out.
func (x *Index) Rows() array.DType { return neighbors.StoredType(x.Segments, x.stored(), x.Result()) }

func sliceIn[T any](base unsafe.Pointer, offset, n int) []T {
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(base, offset)), n)
}
