package neighbors

import (
	"gokern/internal/gemm"
	"gokern/internal/metric"
	"gokern/internal/pairwise"
	"gokern/pkg/array"
	"gokern/pkg/parallel"
)

// embedded is what a search needs for a metric that embeds its rows. It does that once, into the
// workspace, for the queries and for each segment whose tree has not got them.
type embedded struct {
	pairwise.Embedding
	queries          gemm.Matrix // as they came
	loops            array.Nest  // over those
	queriesAt, boxAt int
}

func (s *Search) planEmbedding(arena *array.Arena, p *array.Plan) {
	if kind, _ := s.Embedding(s.D, s.Periodic, true); kind == metric.AsTheyAre {
		return
	}
	e, queries := &s.embedded, s.X
	e.Embedding = s.Embed(true)
	if s.replans = true; s.Periods != nil {
		e.boxAt = p.Reserve(e.Columns, 8)
	}
	if !s.Self {
		e.queries, e.loops = queries, e.Loops(arena, queries, s.M, s.Batch, pairwise.StepOfX)
		e.queriesAt = e.Reserve(p, e.loops.Len())
	}
	for i := range s.Segments {
		if g := &s.Segments[i]; g.Tree == nil {
			g.Embedded, g.Source, g.Rows = true, g.Rows, e.Rows(nil)
			g.loops = e.Loops(arena, g.Source, g.N, s.Batch, pairwise.StepOfY)
			g.embeddedAt = e.Reserve(p, g.loops.Len())
		}
	}
	for i := 0; s.Self && i < len(s.Batch); i++ {
		s.Batch[i].A = s.Batch[i].B
	}
}

// ReadBox sets Box from Periods, if there are any, and checks it. A search that runs does so itself.
func (s *Search) ReadBox(ctx *parallel.Context) error {
	if s.Periods == nil {
		return nil
	}
	if err := ctx.Check(s.passAt); err != nil {
		return err
	}
	s.Box = sliceAt[float64](ctx, s.embedded.boxAt, s.embedded.Columns)
	return pairwise.ReadBox(ctx, s.Box, s.Periods)
}

// openEmbedding is open for the embedded rows.
func (s *Search) openEmbedding(ctx *parallel.Context, filled bool) (err error) {
	e := &s.embedded
	if e.Kind == metric.AsTheyAre {
		return nil
	}
	if !filled {
		err = s.ReadBox(ctx)
	} else if s.Periods != nil {
		s.Box = sliceAt[float64](ctx, e.boxAt, e.Columns)
	}
	for i := range s.Segments {
		if g := &s.Segments[i]; g.Tree == nil {
			if g.Rows.Data = ctx.At(g.embeddedAt); !filled && err == nil {
				e.Lenient = s.defersPlaces()
				err = e.Apply(ctx, g.Rows.Data, g.Source, g.loops, s.Box, "points")
			}
		}
	}
	if !s.Self {
		if s.X.Data = ctx.At(e.queriesAt); !filled && err == nil {
			e.Lenient = false
			err = e.Apply(ctx, s.X.Data, e.queries, e.loops, s.Box, "queries")
		}
	}
	return err
}

// defersPlaces reports whether a point that is off the globe may yet turn out to be filtered out.
func (s *Search) defersPlaces() bool {
	return s.embedded.Kind == metric.OntoSphere && s.Where != nil && !s.Self
}

// checkPlaces follows openFilter, and fails if such a point is allowed.
func (s *Search) checkPlaces() error {
	for i := range s.Segments {
		g := &s.Segments[i]
		for matrix := 0; g.Embedded && matrix < s.Batch.Len(); matrix++ {
			at := s.Batch.At(matrix)
			rows, allowed := g.Rows.Moved(at.B), g.allowed[at.Out*Words(g.N):]
			for point := nextAllowed(allowed, 0, g.N); point < g.N; point = nextAllowed(allowed, point+1, g.N) {
				if err := pairwise.CheckPlace(rows, point, "points"); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
