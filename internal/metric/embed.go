package metric

import (
	"math"

	"gokern/internal/simd"
	"gokern/pkg/array"
)

// An Embed says how rows are moved, in float64, to where a simpler metric measures them.
type Embed int

// The ways to embed.
const (
	AsTheyAre   Embed = iota
	Wrap              // each coordinate to within half its period of 0
	Normalise         // to length 1
	Standardise       // to mean 0, and then to length 1
	OntoSphere        // a latitude and a longitude to a unit vector of three
)

// maxChordDepth is the longest row that an angular search embeds, so that it can use a tree.
const maxChordDepth = 6

var (
	// A search of unit vectors goes by their squared chords.
	halfChord = &Definition{Names: []string{"cosine"}, Step: simd.SqDiff, HasDot: true, Effort: 1, Finish: func(sum float64) float64 { return min(sum/2, 2) }}
	arc       = &Definition{Names: []string{"haversine"}, Step: simd.SqDiff, HasDot: true, Effort: 1, Finish: Arc}
)

// Arc returns the angle of a squared chord. That is within the bound up to TrustedArc.
func Arc(sum float64) float64 {
	// The sum is rounded up by its last bits, so that the arcsine's own errors never make the angle fall.
	const noise = 1<<5 - 1
	if sum != sum {
		return sum
	}
	s := math.Float64frombits((math.Float64bits(min(sum, 4)) + noise) &^ noise)
	if s < 0x1p-8 { // as between neighbours, where the series of the arcsine is short
		return math.Sqrt(s) * (1 + s*(1./24+s*(3./640+s*(5./7168+s*(35./294912)))))
	}
	return 2 * math.Asin(math.Sqrt(s)/2)
}

// TrustedArc is the angle from which a chord hardly grows.
const TrustedArc = math.Pi - 0.05

// Embedding returns how m embeds rows of length d, and the metric on what comes of them.
func (m Metric) Embedding(d int, periodic, searching bool) (Embed, Metric) {
	switch {
	case periodic:
		return Wrap, m
	case m.Embed == OntoSphere && searching:
		return m.Embed, Metric{arc, m.Order}
	case m.Embed == OntoSphere:
		return m.Embed, m
	case m.Embed != AsTheyAre && searching && 0 < d && d <= maxChordDepth:
		return m.Embed, Metric{halfChord, m.Order}
	}
	return AsTheyAre, m
}

// MaxEmbedded returns the length of the longest rows that a search embeds without a box, or else 0.
func (m Metric) MaxEmbedded() int {
	if m.Embed == AsTheyAre {
		return 0
	}
	return maxChordDepth
}

// Exact returns the metric whose scores are right over the whole range, for one that goes by squares.
// They are the distances themselves.
func (m Metric) Exact() Metric {
	if m.IsArc() {
		exact, _ := Resolve(m.Name(), nil, true)
		return exact
	}
	return Metric{rescaled, 2}
}

// IsArc reports whether the metric is haversine, by squared chords.
func (m Metric) IsArc() bool { return m.Definition == arc }

// CheckRows returns an error unless the metric takes rows of length d, in a box unless that is nil.
func (m Metric) CheckRows(d int, box *array.View) error {
	if m.Embed == OntoSphere && d != 2 {
		return array.BadValue.Errorf("the haversine metric takes rows of a latitude and a longitude, not of length %d", d)
	}
	if box == nil {
		return nil
	}
	switch err := CheckReal(box, "box"); {
	case err != nil:
		return err
	case m.Wrapped == 0:
		return array.BadValue.Errorf("the %s metric does not take box, which is for the Minkowski family", m.Name())
	case len(box.Shape) > 1 || len(box.Shape) == 1 && box.Shape[0] != d:
		return array.BadValue.Errorf("box is %s, but must be one length, or one for each axis: (%d,)", array.Tuple(box.Shape), d)
	}
	return nil
}
