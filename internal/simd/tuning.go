package simd

import "math"

// Tuning is the thresholds at which one method overtakes another on a CPU.
// `python -m bench -g sweep` times both sides of each.
type Tuning struct {
	// ExpandDepth is the length of row from which a Product tile, with the centring
	// and checking that a distance then needs, beats a SqDiff tile.
	ExpandDepth int

	// Int16Depth is the length from which 16-bit products, and reranking their
	// candidates, beat a direct tile in a search. It counts only if the set has them.
	Int16Depth int

	// BoundQueries is how many queries it takes to pay for centring and rounding the points.
	BoundQueries int

	// Int8Queries is how many it takes to pay for quantising points that no index holds, and
	// Int8Depth how long their rows must be.
	Int8Queries, Int8Depth int

	// BoundPoints is how many points there must be for each candidate that is reranked.
	BoundPoints int

	// RerankWork is how many coordinates a lower bound must scan, for each candidate of each of many
	// queries, before it has saved what ranking and reranking them costs.
	RerankWork int

	// BuildCost is the picoseconds that a tree takes to build, for each coordinate and level.
	// WalkCost is the nanoseconds that a query takes for each neighbour, in three dimensions.
	BuildCost, WalkCost int

	// PacketPoints is the most points for each query, in three dimensions, at which
	// neighbouring queries still visit the same leaves and should walk together.
	PacketPoints int

	// DistantCores are slow to read what another has just written, as Intel's are.
	DistantCores bool

	// RootFlags are those of a Block that takes roots.
	RootFlags int
}

// defaultTuning is estimates. The values for x86 in hostSets were measured.
var defaultTuning = Tuning{
	ExpandDepth:  32,
	Int16Depth:   32,
	BoundQueries: 48,
	Int8Queries:  math.MaxInt, // without VNNI, bytes multiply no faster than 16 bits
	BoundPoints:  64,
	RerankWork:   8 << 10,
	BuildCost:    300,
	WalkCost:     20,
	PacketPoints: 16,
	RootFlags:    TakeRoot,
}
