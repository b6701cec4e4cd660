package neighbors

import (
	"math"

	"gokern/internal/kdtree"
	"gokern/internal/pairwise"
	"gokern/pkg/parallel"
)

// These say what a Segment should have prepared, for the points of p, which are Y.

// WantsTree reports whether a tree is worth trying. It holds the points in the working dtype, or
// their embedded copy, which a search would otherwise make.
func WantsTree(p *pairwise.Problem, embedded bool) bool {
	const mostGrowth = 16 // bytes a point, on top of a quarter
	const position = 4    // bytes
	shape := kdtree.Shape{N: p.N, D: p.D, DType: p.Work}
	rows := p.D * p.Y.Type.Size
	return Treeable(p) && p.N > smallPoints && (p.D <= sureDepth || embedded || shape.Bytes()/p.N+position <= rows+rows/4+mostGrowth)
}

// WantsCodes reports whether rows without a tree are worth keeping in 8 bits too, or the bounds of
// rows that are their own codes. Other rows of bytes are quantised as they are searched.
func WantsCodes(p *pairwise.Problem) bool {
	smallest := Search{Problem: *p, pass: pass{segment: &Segment{Codes: new(pairwise.Quantised)}, k: 1}}
	smallest.M = 1
	return p.Has(pairwise.Int8Bound) && smallest.int8Pays() && (p.Y.Type.Size > 1 || p.OwnCodes(p.Y))
}

// Prunes reports whether a tree over the points beats a scan, for queries like themselves.
func Prunes(ctx *parallel.Context, p *pairwise.Problem, t *kdtree.Tree) (bool, error) {
	const neighbours = 8
	if p.D <= sureDepth {
		return true, nil
	}
	s := &Search{Problem: *p, pass: pass{method: method{traversal: byTree}, k: neighbours, limit: math.Inf(1)}}
	s.X, s.M = p.Y, p.N
	return (&walk{search: s, source: p.Y, points: t}).prunes(ctx)
}
