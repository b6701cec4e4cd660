// Package bincount counts elements by their labels, or sums their weights.
package bincount

import (
	"slices"
	"unsafe"

	"gokern/internal/bitmap"
	"gokern/internal/histogram"
	"gokern/internal/strided"
	"gokern/pkg/array"
	"gokern/pkg/condition"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// MaxArrays is the most arrays of labels.
const MaxArrays = histogram.MaxArrays

// Table is bincount. The result has the axes of the labels that are not counted along, then one for
// each array of labels, then the further axes of the weights. It is int64, or float64 with weights.
//
// The labels decide the length of each of their axes. Count returns that of the first, which is the
// ScanAxis, and sets the others in the plan's Shape.
type Table struct {
	Labels    [MaxArrays]*array.View // integers or bools, of one shape; nil after the last
	MinLength [MaxArrays]int
	Weights   *array.View // real numbers, whose shape starts with that of the labels; or nil
	Axes      []int       // nil counts along all of them, and an empty slice along none

	// Either may be set, to leave out the elements where it is false. It broadcasts to the labels.
	Where     *array.View
	Condition condition.Condition

	// Zeroed promises that the result holds zeros before Run, so that the pages of a sparse one stay untouched.
	Zeroed bool
}

// A call is a prepared Table.
type call struct {
	operation.Single
	histogram.Problem
	arrays [MaxArrays]*array.View
	mask   [1]condition.Term
	least  histogram.Lengths
	zeroed bool
	out    *array.View

	// The workspace has a word that says whether Count has filled the tables, and then these.
	tables, room int // the offset and the size of the parts' tables
	staged       int // the offset of a dense result, if out cannot serve as one
}

const (
	// The tables of the parts take at most 1/roomShare of the input's size, which also bounds the work
	// of clearing and adding them. That is none below minRoom bytes, and at most maxRoom.
	roomShare, minRoom, maxRoom = 8, 4 << 10, 16 << 20

	// guessedBits is the logarithm of the cells that Count tries, without a MinLength.
	guessedBits = 10

	// guessedColumns is the most columns for which it tries. With more, the labels cost little to read twice.
	guessedColumns = 4

	// filled is the workspace's first word once its tables hold the result.
	filled = 0x64656c6c6966
)

// Prepare is that of operation.Operation.
func (t Table) Prepare(arena *array.Arena, out operation.Results) (operation.Call, error) {
	c := array.New[call](arena)
	c.arrays, c.zeroed, c.out = t.Labels, t.Zeroed, out[0]
	err := c.takeLabels(&t)
	if err == nil {
		err = c.takeWeights(t.Weights)
	}
	if err == nil {
		err = c.takeWhere(arena, t.Where, t.Condition)
	}
	if err == nil {
		err = c.plan(arena)
	}
	return c, err
}

func (c *call) takeLabels(t *Table) (err error) {
	n := MaxArrays
	for n > 1 && t.Labels[n-1] == nil {
		n--
	}
	c.Labels, c.least = c.arrays[:n], histogram.Lengths{1, 1, 1, 1}
	for i, v := range c.Labels {
		switch err := v.CheckNumeric(c.Name(i)); {
		case err != nil:
			return err
		case v.Type.DType.Kind() > array.Signed && v.Len() > 0: // an empty list is float64 to NumPy
			return array.BadType.Errorf("%s must hold integers or bools, not %v", c.Name(i), v.Type.DType)
		case !slices.Equal(v.Shape, t.Labels[0].Shape):
			return array.BadValue.Errorf("labels[0] is %s but %s is %s", array.Tuple(t.Labels[0].Shape), c.Name(i), array.Tuple(v.Shape))
		case t.MinLength[i] < 0:
			return array.BadValue.Errorf("minlength must not be negative, but is %d", t.MinLength[i])
		}
		c.least[i] = t.MinLength[i]
	}
	c.Counted, err = array.Reduced(t.Axes, len(t.Labels[0].Shape))
	return err
}

func (c *call) takeWeights(v *array.View) error {
	if c.Weights, c.Columns = v, 1; v == nil {
		return nil
	}
	shape := c.Labels[0].Shape
	switch err := v.CheckNumeric("weights"); {
	case err != nil:
		return err
	case v.Type.DType.Kind() == array.Complex:
		return array.BadType.Errorf("weights must be real, not %v: view them as pairs of floats", v.Type.DType)
	case len(v.Shape) < len(shape) || !slices.Equal(v.Shape[:len(shape)], shape):
		return array.BadValue.Errorf("weights is %s, which does not start with the shape of the labels, %s",
			array.Tuple(v.Shape), array.Tuple(shape))
	}
	c.Columns = array.Product(v.Shape[len(shape):]...)
	return nil
}

func (c *call) takeWhere(arena *array.Arena, v *array.View, where condition.Condition) error {
	if v == nil && where == nil {
		return nil
	}
	subject, err := bitmap.Subject(arena, v, where, "where")
	if err != nil {
		return err
	}
	shape := c.Labels[0].Shape
	if both, _, ok := array.Broadcast(arena.Ints(len(shape)), shape, subject.Shape); !ok || !slices.Equal(both, shape) {
		return array.BadMask.Errorf("where is %s, which does not broadcast to the shape of the labels, %s",
			array.Tuple(subject.Shape), array.Tuple(shape))
	}
	if c.Where = where; where == nil {
		c.mask[0].A, c.Where = v, c.mask[:]
	}
	return nil
}

func (c *call) plan(arena *array.Arena) error {
	labels, further := c.Labels[0].Shape, []int(nil)
	if c.Type = array.Int64.Type(); c.Weights != nil {
		c.Type, further = array.Float64.Type(), c.Weights.Shape[len(labels):]
	}
	c.Shape, c.Slices, c.Length = arena.Ints(len(labels)+len(c.Labels)+len(further)), 1, 1
	for axis, n := range labels {
		if c.Counted.Has(axis) {
			c.Length *= n
		} else {
			c.Shape, c.Slices = append(c.Shape, n), c.Slices*n
		}
	}
	c.ScanAxis, c.Scanned = len(c.Shape), true
	for range c.Labels {
		c.Shape = append(c.Shape, 0)
	}
	c.Shape = append(c.Shape, further...)

	lengths := c.least
	if c.out != nil && len(c.out.Shape) == len(c.Shape) {
		lengths = c.lengthsOf(c.out)
	}
	if err := c.resize(&lengths, "minlength asks for"); err != nil {
		return err
	}
	c.Shape[c.ScanAxis] = 0
	c.reserve()
	if err := c.Finish(c.out); err != nil || c.out == nil {
		return err
	}
	if !c.out.Contiguous() || c.reads(c.out) {
		c.staged = c.Reserve(c.out.Len(), 8)
	}
	return c.Finish(nil)
}

// lengthsOf returns those of a result's tables.
func (c *call) lengthsOf(out *array.View) histogram.Lengths {
	lengths := c.least
	for i := range c.Labels {
		lengths[i] = max(lengths[i], out.Shape[c.ScanAxis+i])
	}
	return lengths
}

// resize gives the plan the shape and the cost of tables that some cause asks for.
func (c *call) resize(lengths *histogram.Lengths, cause string) error {
	for i := range c.Labels {
		c.Shape[c.ScanAxis+i] = lengths[i]
	}
	cells := lengths.Cells()
	if cells > histogram.MaxCells {
		return array.NoMemory.Errorf("%s a table of %s, and one has at most %d cells",
			cause, array.Tuple(c.Shape[c.ScanAxis:][:len(c.Labels)]), histogram.MaxCells)
	}
	c.Plan.Cost = c.Problem.Cost(cells)
	return nil
}

// reserve makes room for the tables of the parts, whose lengths are not yet known.
func (c *call) reserve() {
	c.Reserve(1, 8)
	if room := min(c.Bytes()/roomShare, maxRoom); room >= minRoom {
		most := c.least
		for i, v := range c.Labels {
			most[i] = max(most[i], histogram.Bound(v.Type.DType))
		}
		c.room = min(room, array.Product(c.TableBytes(&most), histogram.MaxParts))
		c.tables = c.Reserve(c.room, 1)
	}
}

// reads reports whether out overlaps an input.
func (c *call) reads(out *array.View) bool {
	overlaps := c.Weights != nil && out.Overlaps(c.Weights) || slices.ContainsFunc(c.Labels, out.Overlaps)
	for v := range c.Where.Arrays {
		overlaps = overlaps || out.Overlaps(v)
	}
	return overlaps
}

// guess returns the tables that Count tries to fill while it measures the labels. If they prove long
// enough, the input is read only once. They have no Parts if they are not worth trying.
func (c *call) guess(ctx *parallel.Context) (t histogram.Tables) {
	if c.room == 0 || c.Columns > guessedColumns {
		return t
	}
	t.Lengths = c.least
	for i, v := range c.Labels {
		if t.Lengths[i] == 0 || len(c.Labels) == 1 && v.Type.Size == 1 {
			t.Lengths[i] = max(t.Lengths[i], min(histogram.Bound(v.Type.DType), 1<<(guessedBits/len(c.Labels))))
		}
	}
	if last := &t.Lengths[len(c.Labels)-1]; c.Slices > 1 && *last%64 == 0 {
		*last += 8 // or the first cells of all the slices would crowd a few sets of the cache
	}
	if bytes := c.TableBytes(&t.Lengths); 0 < bytes && bytes <= c.room {
		if t.Parts, t.First = c.PartsIn(&t.Lengths, c.room), ctx.At(c.tables); t.Parts > 1 {
			t.Rest = ctx.At(c.tables + bytes)
		}
	}
	return t
}

func (c *call) empty() bool { return c.Slices == 0 || c.Length == 0 }

// Count is that of operation.Call.
func (c *call) Count(ctx *parallel.Context) (_ int, err error) {
	if err := ctx.Check(c.Workspace); err != nil {
		return 0, err
	}
	var needed histogram.Lengths
	fit, state := false, (*int)(ctx.At(0))
	*state = 0
	if t := c.guess(ctx); t.Parts > 0 {
		needed, fit, err = histogram.Fill(ctx, &c.Problem, t)
	} else if !c.empty() {
		needed, err = histogram.Measure(ctx, &c.Problem)
	}
	if err != nil {
		return 0, err
	}
	for i := range needed {
		needed[i] = max(needed[i], c.least[i])
	}
	if err := c.resize(&needed, "the labels ask for"); err != nil {
		return 0, err
	}
	if c.out != nil && !slices.Equal(c.out.Shape, c.Shape) {
		return 0, array.BadValue.Errorf("out is %s but the result is %s", array.Tuple(c.out.Shape), array.Tuple(c.Shape))
	}
	if fit {
		*state = filled
	}
	return needed[0], nil
}

// Run is that of operation.Call.
func (c *call) Run(ctx *parallel.Context, results operation.Results) error {
	out := results[0]
	switch err := ctx.Check(c.Workspace); {
	case err != nil || out.Len() == 0:
		return err
	case c.empty():
		return strided.Clear(ctx, out)
	}
	lengths := c.lengthsOf(out)
	if !slices.Equal(lengths[:len(c.Labels)], out.Shape[c.ScanAxis:][:len(c.Labels)]) {
		return array.BadValue.Errorf("out is %s, which is shorter than minlength", array.Tuple(out.Shape))
	}
	if *(*int)(ctx.At(0)) == filled {
		if corner := c.corner(ctx, out); corner != nil {
			return strided.Copy(ctx, out, corner)
		}
	}
	if c.staged == 0 && out.Contiguous() {
		return c.fill(ctx, out.Data, lengths, c.zeroed)
	}
	if c.staged == 0 {
		return array.BadValue.Errorf("a result that is not in C order must be given to Prepare")
	}
	dense := ctx.Arena.Contiguous(ctx.At(c.staged), out.Type, out.Shape)
	if err := c.fill(ctx, dense.Data, lengths, false); err != nil {
		return err
	}
	return strided.Copy(ctx, out, dense)
}

// corner returns the part of Count's tables that is the result, or nil if they do not hold one like out.
func (c *call) corner(ctx *parallel.Context, out *array.View) *array.View {
	t, shape := c.guess(ctx), ctx.Arena.Concat(out.Shape)
	for i := range c.Labels {
		if t.Parts == 0 || t.Lengths[i] < shape[c.ScanAxis+i] {
			return nil
		}
		shape[c.ScanAxis+i] = t.Lengths[i]
	}
	corner := ctx.Arena.Contiguous(t.First, out.Type, shape)
	corner.Shape = out.Shape
	return corner
}

// fill computes a dense result.
func (c *call) fill(ctx *parallel.Context, result unsafe.Pointer, lengths histogram.Lengths, zeroed bool) error {
	t := histogram.Tables{Lengths: lengths, Parts: c.PartsIn(&lengths, c.room), First: result, Rest: ctx.At(c.tables), Zeroed: zeroed}
	_, fit, err := histogram.Fill(ctx, &c.Problem, t)
	if err == nil && !fit {
		return histogram.ErrChanged
	}
	return err
}
