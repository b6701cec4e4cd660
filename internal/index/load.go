package index

import (
	"unsafe"

	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// A Load checks a file, and writes the part that makes an index of it. If its cache serves, the file is
// the first part of that index. Otherwise the new part has it all.
type Load struct {
	Notes []byte // valid once Run has checked them

	file     unsafe.Pointer
	header   fileHeader
	record   segmentRecord
	change   Change
	checksum checksum
}

func damaged(how string) error { return array.BadValue.Errorf("the index file is damaged: %s", how) }

// Plan checks the header, and describes the new part.
func (l *Load) Plan(arena *array.Arena, p *array.Plan, file *array.View) error {
	if err := l.readHeader(file); err != nil {
		return err
	}
	h := &l.header
	options, err := h.options.options()
	if err != nil || !h.plausible(&options) {
		return damaged("its header describes no index")
	}
	var b builder
	notesAt := fileHeaderBytes + h.options.boxBytes()
	b.init(&options, array.DType(h.rows), int(h.points), notesAt+int(h.notes))
	if b.n > 0 {
		if b.first = int(h.firstID); b.first < 0 {
			b.first, b.idsAt = 0, b.section(8*b.n)
		}
		b.addRows()
	}
	cached := h.cache == cacheKey(treeCache) && b.addCache(treeCache) || h.cache == cacheKey(codesCache) && b.addCache(codesCache)
	if b.end > int(h.bytes) {
		return damaged("its sections do not fit in it")
	}
	options.Box = sliceIn[float64](l.file, fileHeaderBytes, h.options.boxBytes()/8)
	l.Notes, l.record = sliceIn[byte](l.file, notesAt, int(h.notes)), b.segmentRecord
	l.record.bytes, l.record.stamp = int(h.bytes), (*[2]uint64)(l.file)[1]
	l.checksum.plan(p, int(h.bytes))

	x := &Index{Options: options, Len: b.n, NextID: int(h.nextID)}
	if b.n > 0 {
		x.Segments, x.records = x.first[:], []segmentRecord{l.record}
		l.record.open(arena, &x.Segments[0], l.file, options.Columns)
	}
	l.change.start(arena, x)
	if cached || h.cache == cacheKey(noCache) || !b.wantsTree() && !b.wantsCodes() {
		l.change.plan(p, 0)
	} else {
		l.change.kept = 0
		l.change.plan(p, b.n)
	}
	return nil
}

func (l *Load) readHeader(file *array.View) error {
	if err := file.Check("file"); err != nil {
		return err
	}
	if file.Type.DType != array.Uint8 || len(file.Shape) != 1 || file.Len() > 0 && !isBuffer(file, 0) {
		return array.BadValue.Errorf("file must be contiguous bytes, aligned to 8")
	}
	h, bytes := &l.header, sliceIn[byte](file.Data, 0, file.Len())
	l.file = file.Data
	switch copied := copy(sliceIn[byte](unsafe.Pointer(h), 0, fileHeaderBytes), bytes); {
	case string(h.magic[:]) != fileMagic:
		return array.BadValue.Errorf("the file is not a gokern index")
	case copied < fileHeaderBytes:
		return damaged("it is truncated within its header")
	case h.headerChecksum != h.sum():
		return damaged("the checksum of its header does not match")
	case h.version > fileVersion:
		return array.BadValue.Errorf("the index file has format %d, and this gokern reads up to %d: upgrade gokern", h.version, fileVersion)
	case int64(len(bytes)) < h.bytes:
		return array.BadValue.Errorf("the index file is truncated: it has %d of its %d bytes", len(bytes), h.bytes)
	case int64(len(bytes)) > h.bytes:
		return damaged("it goes on beyond its end")
	}
	return nil
}

// plausible reports whether the header's numbers are ones that an index can have.
func (h *fileHeader) plausible(o *Options) bool {
	const most = 1 << 47
	isReal := func(d array.DType) bool { return array.Bool <= d && d <= array.Float64 }
	rows := array.DType(h.rows)
	return isReal(o.Given) && (o.Fixed == array.Auto || o.Fixed == array.Float32 || o.Fixed == array.Float64) &&
		(rows == o.stored() || rows == o.Result() && o.Metric.OfTable == nil) &&
		(!o.Packed || o.Given == array.Uint8 && o.Metric.CheckPacked() == nil) &&
		o.Metric.CheckRows(o.Columns, nil) == nil && (!o.Periodic || o.Metric.Wrapped != 0) &&
		uint64(h.notes) <= uint64(h.bytes) && uint64(o.Columns) < most && uint64(h.points) < most &&
		h.points <= h.nextID && h.nextID < 1<<62 && -1 <= h.firstID && h.firstID <= h.nextID-h.points
}

// Run checks the rest of the file, and writes the new part.
func (l *Load) Run(ctx *parallel.Context, part unsafe.Pointer) error {
	switch sum, err := l.checksum.run(ctx, l.file); {
	case err != nil:
		return err
	case sum != l.header.bodyChecksum:
		return damaged("its checksum does not match")
	case pairwise.CheckBox(l.change.Box) != nil:
		return damaged("its box has a length that is not positive")
	}
	for _, g := range l.change.Segments {
		err := ctx.Split(len(g.IDs), 1, len(g.IDs), func(_ *parallel.Worker, lo, hi int) {
			for i := lo; i < hi; i++ {
				if uint(g.IDs[i]) >= uint(l.change.NextID) || i > 0 && g.IDs[i] <= g.IDs[i-1] {
					panic(damaged("its ids are out of order"))
				}
			}
		})
		if err == nil && g.Tree != nil {
			err = g.Tree.Check(ctx, g.Positions, damaged("its tree does not hold its points"))
		}
		if err != nil {
			return err
		}
	}
	return l.change.Run(ctx, part)
}
