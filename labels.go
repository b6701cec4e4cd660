package gokern

import (
	"context"

	"gokern/pkg/array"
	"gokern/pkg/bincount"
)

// Label is the set of types that labels can have.
type Label interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// BinOptions are those of [Bincount] and [BinSum]. The zero value counts every element.
type BinOptions struct {
	// MinLength is the least length of the result's axis for each array of labels. If it has one
	// entry, that serves them all.
	MinLength []int

	// Axes are those to count along, or all if there are none. The others stay, first in the result.
	Axes []int

	// Where, if set, leaves out the elements where it is false. It broadcasts to the labels.
	Where *Condition
}

// Bincount counts the elements that have each label, from 0 to the greatest. Up to four arrays of one
// shape give their joint table, with an axis for each: true and guessed classes give a confusion
// matrix. A negative label is an [ErrValue].
func Bincount[L Label](ctx context.Context, options BinOptions, labels ...Array[L]) (Array[int64], error) {
	c := begin(ctx)
	return perform[int64](c, table(c, options, labels))
}

// BinSum is [Bincount], but it sums the elements' weights. Those have the shape of the labels, and
// may have more axes, which come last in the result: (n) labels and (n, d) weights give (L, d) sums.
func BinSum[L Label, W Real](ctx context.Context, options BinOptions, weights Array[W], labels ...Array[L]) (Array[float64], error) {
	c := begin(ctx)
	t := table(c, options, labels)
	t.Weights = weights.view(c, "weights")
	return perform[float64](c, t)
}

func table[L Label](c *call, options BinOptions, labels []Array[L]) bincount.Table {
	t, lengths := bincount.Table{Axes: allIfNone(options.Axes), Zeroed: true}, options.MinLength
	switch {
	case len(labels) < 1 || len(labels) > bincount.MaxArrays:
		c.fail(array.BadValue.Errorf("there are %d arrays of labels, not 1 to %d", len(labels), bincount.MaxArrays))
		return t
	case len(lengths) > 1 && len(lengths) != len(labels):
		c.fail(array.BadValue.Errorf("MinLength has %d entries, for %d arrays of labels", len(lengths), len(labels)))
		return t
	}
	for i, a := range labels {
		if t.Labels[i] = a.view(c, "labels"); len(lengths) > 0 {
			t.MinLength[i] = lengths[i%len(lengths)]
		}
	}
	if options.Where != nil {
		t.Condition = options.Where.view(c)
	}
	return t
}
