package gokern_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"gokern"
)

type matrix = gokern.Array[float32]

func errOf[R any](_ R, err error) error { return err }

func must[R any](result R, err error) R {
	if err != nil {
		panic(err)
	}
	return result
}

func random(seed uint64, n, d int) matrix {
	r, data := rand.New(rand.NewPCG(seed, 0)), make([]float32, n*d)
	for i := range data {
		data[i] = r.Float32()
	}
	return gokern.Of(data, n, d)
}

// everyCall gives x to each function, and returns their errors. A (2, 2) matrix suits them all.
func everyCall(ctx context.Context, x matrix) map[string]error {
	good, keep := random(1, 2, 2), gokern.Of([]bool{true, true})
	index := must(gokern.NewIndex(context.Background(), good))
	return map[string]error{
		"CountNonzero":      errOf(gokern.CountNonzero(ctx, x)),
		"CountNonzeroAlong": errOf(gokern.CountNonzeroAlong(ctx, x, 0)),
		"Nonzero":           errOf(gokern.Nonzero(ctx, x)),
		"Argwhere":          errOf(gokern.Argwhere(ctx, x)),
		"FlatNonzero":       errOf(gokern.FlatNonzero(ctx, x)),
		"BooleanMask":       errOf(gokern.BooleanMask(ctx, x, keep, 0)),
		"BooleanScatter":    errOf(gokern.BooleanScatter(ctx, x, keep, 0)),
		"Matmul":            errOf(gokern.Matmul(ctx, good, x)),
		"Cdist":             errOf(gokern.Cdist(ctx, good, x)),
		"Pdist":             errOf(gokern.Pdist(ctx, x)),
		"Nearest":           errOf(gokern.Nearest(ctx, x, good, 1)),
		"NearestOthers":     errOf(gokern.NearestOthers(ctx, x, 1)),
		"Within":            errOf(gokern.Within(ctx, good, x, 1)),
		"WithinOthers":      errOf(gokern.WithinOthers(ctx, x, 1)),
		"CountWithin":       errOf(gokern.CountWithin(ctx, x, good, 1)),
		"NewIndex":          errOf(gokern.NewIndex(ctx, x)),
		"Index.Nearest":     errOf(index.Nearest(ctx, x, 1)),
		"Index.Within":      errOf(index.Within(ctx, x, 1)),
		"Index.CountWithin": errOf(index.CountWithin(ctx, x, 1)),
	}
}

func TestEveryCallChecksItsContextAndArrays(t *testing.T) {
	ctx, good := t.Context(), random(2, 2, 2)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for name, c := range map[string]struct {
		ctx  context.Context
		x    matrix
		want error
	}{
		"good arguments":      {ctx, good, nil},
		"a nil context":       {nil, good, gokern.ErrValue},
		"a cancelled context": {cancelled, good, context.Canceled},
		"the zero Array":      {ctx, matrix{}, gokern.ErrValue},
		"too little data":     {ctx, gokern.Of(good.Data[:3], 2, 2), gokern.ErrValue},
		"a negative length":   {ctx, gokern.Of([]float32{}, -2, 0), gokern.ErrValue},
	} {
		for function, err := range everyCall(c.ctx, c.x) {
			if !errors.Is(err, c.want) {
				t.Errorf("%s with %s: got %v, want %v", function, name, err, c.want)
			}
		}
	}
}

func TestAnErrorMatchesOneSentinel(t *testing.T) {
	ctx, x, keep := t.Context(), random(1, 3, 2), gokern.Of([]bool{true, false})
	index, flat := must(gokern.NewIndex(ctx, x)), gokern.Of([]float32{}, 1<<25, 0)
	for name, c := range map[string]struct{ got, want error }{
		"axis":           {errOf(gokern.CountNonzeroAlong(ctx, x, 2)), gokern.ErrAxis},
		"mask":           {errOf(gokern.BooleanMask(ctx, x, keep, 0)), gokern.ErrMask},
		"values":         {errOf(gokern.BooleanScatter(ctx, x, keep, 0)), gokern.ErrMask},
		"shapes":         {errOf(gokern.Matmul(ctx, x, x)), gokern.ErrValue},
		"k":              {errOf(gokern.Nearest(ctx, x, x, 4)), gokern.ErrValue},
		"radius":         {errOf(gokern.Within(ctx, x, x, -1)), gokern.ErrValue},
		"metric":         {errOf(gokern.Pdist(ctx, x, gokern.Metric("crow"))), gokern.ErrValue},
		"foreign option": {errOf(gokern.Pdist(ctx, x, gokern.MaxDistance(1))), gokern.ErrValue},
		"second metric":  {errOf(index.Nearest(ctx, x, 1, gokern.Metric("cosine"))), gokern.ErrValue},
		"nil index":      {errOf((*gokern.Index[float32])(nil).Nearest(ctx, x, 1)), gokern.ErrValue},
		"zero index":     {errOf(new(gokern.Index[float32]).Points(ctx)), gokern.ErrValue},
		"zero option":    {errOf(gokern.Pdist(ctx, x, gokern.Option{})), nil},
		"covariance":     {errOf(gokern.Pdist(ctx, gokern.Of(make([]float32, 8), 4, 2), gokern.Metric("mahalanobis"))), gokern.ErrSingular},
		"size":           {errOf(gokern.Cdist(ctx, flat, flat)), gokern.ErrTooLarge},
	} {
		for _, sentinel := range []error{nil, gokern.ErrValue, gokern.ErrAxis, gokern.ErrMask, gokern.ErrSingular, gokern.ErrTooLarge} {
			if errors.Is(c.got, sentinel) != (sentinel == c.want) {
				t.Errorf("%s: got %v, want %v and no other", name, c.got, c.want)
			}
		}
	}
}

func TestADeadlineStopsACallUnderWay(t *testing.T) {
	x := random(1, 200_000, 32) // all pairs would take many minutes
	slow := gokern.Metric("canberra")
	for name, call := range map[string]func(context.Context) error{
		"while running":  func(ctx context.Context) error { return errOf(gokern.Nearest(ctx, x, x, 1, slow)) },
		"while counting": func(ctx context.Context) error { return errOf(gokern.Within(ctx, x, x, 0, slow)) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		start := time.Now()
		if err := call(ctx); err != context.DeadlineExceeded || time.Since(start) > 20*time.Second {
			t.Errorf("%s: got %v after %v", name, err, time.Since(start))
		}
		cancel()
	}
}

func TestEmptyResultsHaveTheirShapes(t *testing.T) {
	ctx, x, none := t.Context(), random(1, 3, 2), gokern.Of[float32](nil, 0, 2)
	for name, c := range map[string][2]any{
		"BooleanMask": {must(gokern.BooleanMask(ctx, x, gokern.Of(make([]bool, 3)), 0)).Shape, []int{0, 2}},
		"Nonzero":     {must(gokern.Nonzero(ctx, none)).Shape, []int{2, 0}},
		"Cdist":       {must(gokern.Cdist(ctx, x, none)).Shape, []int{3, 0}},
		"Nearest":     {must(gokern.Nearest(ctx, none, x, 2)).Indices.Shape, []int{0, 2}},
		"Within":      {must(gokern.Within(ctx, x, none, 1)).Offsets, []int64{0, 0, 0, 0}},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}

func TestAnIndexAgreesWithTheFunctionsAndOwnsItsPoints(t *testing.T) {
	ctx, queries, points, metric := t.Context(), random(1, 50, 3), random(2, 2000, 3), gokern.Metric("cityblock")
	lent := random(2, 2000, 3)
	index := must(gokern.NewIndex(ctx, lent, metric))
	clear(lent.Data)
	near := gokern.MaxDistance(0.1)
	for name, c := range map[string][2]any{
		"Nearest":       {must(index.Nearest(ctx, queries, 5, near)), must(gokern.Nearest(ctx, queries, points, 5, metric, near))},
		"NearestOthers": {must(index.NearestOthers(ctx, 5, near)), must(gokern.NearestOthers(ctx, points, 5, metric, near))},
		"Within":        {must(index.Within(ctx, queries, 0.2)), must(gokern.Within(ctx, queries, points, 0.2, metric))},
		"WithinOthers":  {must(index.WithinOthers(ctx, 0.1)), must(gokern.WithinOthers(ctx, points, 0.1, metric))},
		"CountWithin":   {must(index.CountWithin(ctx, queries, 0.2)), must(gokern.CountWithin(ctx, queries, points, 0.2, metric))},
		"Points":        {must(index.Points(ctx)), points},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("%s differs", name)
		}
	}
}
