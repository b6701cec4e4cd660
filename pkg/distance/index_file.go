package distance

import (
	"unsafe"

	"gokern/internal/index"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// IndexSave gives the bytes of a file that any CPU and every later release can load.
type IndexSave struct {
	Index Parts
	Notes *array.View // if set, contiguous bytes that IndexLoad gives back
	Bare  bool        // leaves out what was prepared, so that the file is smaller and slower to load
}

// IndexLoad checks a file. Its results are a new part, for which the file counts as the one old part,
// and the notes. Where it can, the index uses the file's bytes in place, and never writes to them.
type IndexLoad struct{ File *array.View }

// A saveCall is a prepared IndexSave.
type saveCall struct {
	operation.Single
	save index.Save
}

// Prepare is that of operation.Operation.
func (s IndexSave) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	x, err := index.Open(arena, s.Index)
	if err != nil {
		return nil, err
	}
	var notes []byte
	if v := s.Notes; v != nil {
		if err := v.Check("notes"); err != nil {
			return nil, err
		}
		if v.Type.DType != array.Uint8 || !v.Contiguous() {
			return nil, array.BadValue.Errorf("notes must be contiguous bytes")
		}
		notes = unsafe.Slice((*byte)(v.Data), v.Len())
	}
	c := array.New[saveCall](arena)
	c.save.Plan(&c.Plan, x, notes, !s.Bare)
	return c, s.Index.checkBuffer(&c.Plan, out, s.Notes)
}

func (c *saveCall) Run(ctx *parallel.Context, out operation.Results) error {
	return runInto(ctx, &c.Plan, out, c.save.Run)
}

// A loadCall is a prepared IndexLoad.
type loadCall struct {
	plans [2]array.Plan
	load  index.Load
}

// Prepare is that of operation.Operation.
func (l IndexLoad) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[loadCall](arena)
	if err := c.load.Plan(arena, &c.plans[0], l.File); err != nil {
		return nil, err
	}
	c.plans[1] = array.Plan{Type: array.Uint8.Type(), Shape: []int{len(c.load.Notes)}}
	if err := c.plans[1].Finish(out[1]); err != nil {
		return nil, err
	}
	return c, Parts{}.checkBuffer(&c.plans[0], out, l.File)
}

func (c *loadCall) Result(i int) *array.Plan { return resultOf(c.plans[:], i) }

func (c *loadCall) Count(*parallel.Context) (int, error) { return 0, nil }

func (c *loadCall) Run(ctx *parallel.Context, out operation.Results) error {
	if err := runInto(ctx, &c.plans[0], out, c.load.Run); err != nil || len(c.load.Notes) == 0 {
		return err
	}
	return strided.Copy(ctx, out[1], new(array.Of(c.load.Notes, len(c.load.Notes))))
}
