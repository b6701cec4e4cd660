//go:build cgo

package cuda

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gokern/pkg/array"
)

// A tuning holds the thresholds between the methods for distances. They are estimates from
// instruction counts. Every setting keeps the error bounds.
type tuning struct {
	// thinRows is the most rows that take thin tiles, four at a time. From there on a
	// wide tile, whose idle warps skip their arithmetic, costs less.
	thinRows int

	// The product form takes a matrix of at least expandRows on each side, expandDepth
	// coordinates and expandTerms in all. Halving its arithmetic must pay for another
	// pass over the result, and for five more launches.
	expandRows, expandDepth, expandTerms int

	// slabBytes bounds each of the buffers of distances and of centred rows.
	slabBytes int
}

const tuningVariable = "GOKERN_CUDA_TUNING"

// tuned is read once, so that a plan and its run agree.
var tuned = sync.OnceValues(func() (tuning, error) { return parseTuning(getenv(tuningVariable)) })

// parseTuning applies settings such as "thin_rows=8,expand_depth=64" to the defaults.
func parseTuning(settings string) (tuning, error) {
	t := tuning{thinRows: 16, expandRows: 128, expandDepth: 96, expandTerms: 1 << 30, slabBytes: 128 << 20}
	fields := map[string]*int{"thin_rows": &t.thinRows, "expand_rows": &t.expandRows,
		"expand_depth": &t.expandDepth, "expand_terms": &t.expandTerms, "slab_bytes": &t.slabBytes}
	for _, setting := range strings.FieldsFunc(settings, func(r rune) bool { return r == ',' }) {
		name, text, _ := strings.Cut(setting, "=")
		value, err := strconv.Atoi(text)
		if fields[name] == nil || err != nil || value < 1 {
			return t, array.BadValue.Errorf("%s has %q, but takes name=number, with a positive number and one of the names %s",
				tuningVariable, setting, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		*fields[name] = value
	}
	return t, nil
}
