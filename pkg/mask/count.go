package mask

import "gokern/pkg/array"

// CheckCount returns an error unless the values suit a mask of count true
// elements. axis is the plan's ScanAxis.
func (s Scatter) CheckCount(axis, count int) error {
	if !s.Size.Fixed && count != s.A.Shape[axis] {
		return array.BadMask.Errorf("values is %s and mask has %d true elements: %d != %d",
			array.Tuple(s.A.Shape), count, s.A.Shape[axis], count)
	}
	return nil
}
