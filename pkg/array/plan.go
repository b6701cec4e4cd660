package array

import "slices"

// maxBytes bounds a result or a workspace, and the elements of a scan, well
// above what any machine can allocate. Sizes within it add without overflow,
// and are exact as float64.
const maxBytes = 1 << 47

// A Plan says what an operation will produce and what it needs.
type Plan struct {
	Type      Type
	Shape     []int
	Workspace int // bytes
	Cost      int // the order of magnitude of the run time, in nanoseconds

	// CountCost, if set, is the part of Cost that Count takes. Count then lowers Cost to suit what it has found.
	CountCost int

	// Scanned says that the length of axis ScanAxis is the count that a scan
	// will report. Shape has 0 in its place.
	Scanned  bool
	ScanAxis int

	Fortran bool // the result is written fastest in Fortran order, not in C order
}

// Reserve adds n items of size bytes to the workspace, and returns their offset.
func (p *Plan) Reserve(n, size int) int {
	offset := p.Workspace
	p.Workspace += RoundUp(min(Product(n, size), maxBytes), 8)
	return offset
}

// CheckWorkspace returns an error unless the room bytes at address can serve as a
// workspace of the needed size.
func CheckWorkspace(address uintptr, room, needed int) error {
	switch {
	case room < needed:
		return BadValue.Errorf("the workspace has %d bytes but the plan needs %d", room, needed)
	case needed > 0 && address%8 != 0:
		return BadValue.Errorf("the workspace is not aligned to 8 bytes")
	}
	return nil
}

// A Size fixes the length of a selection: extra elements are cut, and a shortfall
// is padded. The zero value leaves the length to the mask.
type Size struct {
	Fixed bool
	N     int
}

// Limit decides who gives axis ScanAxis its length: size, or the scan.
func (p *Plan) Limit(size Size) error {
	if size.Fixed && size.N < 0 {
		return BadValue.Errorf("size must not be negative, but is %d", size.N)
	}
	if p.Scanned = !size.Fixed; size.Fixed {
		p.Shape[p.ScanAxis] = size.N
	}
	return nil
}

// ResultBytes returns the size of a result, or an error if none such could exist.
func ResultBytes(t Type, shape []int) (int, error) {
	bytes := Product(Product(shape...), t.Size)
	switch {
	case len(shape) > MaxDims:
		return 0, BadValue.Errorf("the result would have %d dimensions, more than %d", len(shape), MaxDims)
	case bytes >= maxBytes:
		return 0, NoMemory.Errorf("a result of shape %s and dtype %v is too large", Tuple(shape), t.DType)
	}
	return bytes, nil
}

// Finish checks that the result and the workspace could exist, and that out
// can hold the result. out may be nil.
func (p *Plan) Finish(out *View) error {
	switch _, err := ResultBytes(p.Type, p.Shape); {
	case err != nil:
		return err
	case p.Workspace >= maxBytes:
		return NoMemory.Errorf("the workspace for these arguments is too large")
	case out == nil:
		return nil
	}
	if err := out.Check("out"); err != nil {
		return err
	}
	if out.Type.DType != p.Type.DType || out.Type.Size != p.Type.Size {
		return BadType.Errorf("out has dtype %v but the result has %v", out.Type.DType, p.Type.DType)
	}
	if out.Type.Swapped != p.Type.Swapped {
		return BadType.Errorf("out does not have the result's byte order")
	}
	if err := p.checkShape(out); err != nil {
		return err
	}
	if out.Contiguous() || out.Len()*out.Type.Size == 0 {
		return nil
	}
	for i, n := range out.Shape {
		if n > 1 && out.Strides[i] == 0 {
			return BadValue.Errorf("out is broadcast: its axis %d has stride 0", i)
		}
	}
	if out.interleaved() {
		return BadValue.Errorf("the elements of out may overlap each other: it is %s, with the strides %s", Tuple(out.Shape), Tuple(out.Strides))
	}
	return nil
}

// checkShape lets out have any length where the scan is still to give one.
func (p *Plan) checkShape(out *View) error {
	same := len(out.Shape) == len(p.Shape)
	for i := 0; same && i < len(p.Shape); i++ {
		same = out.Shape[i] == p.Shape[i] || p.Scanned && i == p.ScanAxis
	}
	if same {
		return nil
	}
	want := slices.Clone(p.Shape)
	if p.Scanned && len(out.Shape) == len(want) {
		want[p.ScanAxis] = out.Shape[p.ScanAxis]
	}
	return BadValue.Errorf("out is %s but the result is %s", Tuple(out.Shape), Tuple(want))
}

// Resolve sets the length that a scan has reported, and checks against it an out
// that Finish has accepted.
func (p *Plan) Resolve(count int, out *View) error {
	if !p.Scanned {
		return nil
	}
	p.Shape[p.ScanAxis], p.Scanned = count, false
	return p.checkShape(out)
}
