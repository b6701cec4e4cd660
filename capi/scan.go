package main

// #include "entry.h"
import "C"

import (
	"gokern/pkg/array"
	"gokern/pkg/nonzero"
	"gokern/pkg/operation"
	"gokern/pkg/parallel"
)

// A scan is version 1's gk_scan: the Count of a selection that is yet to be named.
type scan struct {
	operation.Single
	mask *array.View
}

func prepareScan(f *frame) (operation.Call, error) {
	mask := f.view((*C.gk_array)(f.step.args), "mask")
	if f.onDevice() {
		return &deviceCall{frame: f, mask: mask}, nil
	}
	if f.step.todo&C.GK_NO_COUNT != 0 {
		return nil, array.BadValue.Errorf("count is NULL")
	}
	s := array.New[scan](&f.arena)
	s.mask, s.Cost = mask, mask.Len()
	return s, nil
}

func (s *scan) Count(ctx *parallel.Context) (int, error) { return nonzero.Scan(ctx, s.mask) }

func (s *scan) Run(*parallel.Context, operation.Results) error {
	return array.Internal.Errorf("a scan has no result")
}
