package gokern_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"gokern"
)

func ExampleBincount() {
	truth, guess := gokern.Of([]uint8{0, 1, 1, 255}), gokern.Of([]uint8{0, 0, 1, 1})
	known := gokern.Is(truth, gokern.NotEqual, 255)
	confusion, err := gokern.Bincount(context.Background(), gokern.BinOptions{MinLength: []int{3}, Where: &known}, truth, guess)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(confusion.Row(0), confusion.Row(1), confusion.Row(2))
	// Output: [1 0 0] [1 1 0] [0 0 0]
}

func ExampleBinSum() {
	points, clusters := gokern.Of([]float32{1, 2, 3, 4, 5, 6}, 3, 2), gokern.Of([]int64{1, 0, 1})
	sums, err := gokern.BinSum(context.Background(), gokern.BinOptions{}, points, clusters)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sums.Shape, sums.Data)
	// Output: [2 2] [3 4 6 8]
}

func TestTheLabelsGiveAJointTableEachOfItsLengths(t *testing.T) {
	a, b := gokern.Of([]int16{0, 1, 1, 1}, 2, 2), gokern.Of([]int16{2, 0, 0, 0}, 2, 2)
	table, err := gokern.Bincount(t.Context(), gokern.BinOptions{Axes: []int{-1}}, a, b)
	if got := fmt.Sprint(table, err); got != "{[0 0 1 1 0 0 0 0 0 2 0 0] [2 2 3]} <nil>" {
		t.Error(got)
	}
}

func TestBincountRefusesWhatDoesNotFit(t *testing.T) {
	a := gokern.Of([]int8{0, 1})
	refuses := func(want error, options gokern.BinOptions, labels ...gokern.Array[int8]) {
		t.Helper()
		if _, err := gokern.Bincount(t.Context(), options, labels...); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	refuses(gokern.ErrValue, gokern.BinOptions{})
	refuses(gokern.ErrValue, gokern.BinOptions{}, a, a, a, a, a)
	refuses(gokern.ErrValue, gokern.BinOptions{}, gokern.Of([]int8{-1}))
	refuses(gokern.ErrValue, gokern.BinOptions{}, gokern.Of([]int8{1}, 2))
	refuses(gokern.ErrValue, gokern.BinOptions{MinLength: []int{1, 2}}, a)
	refuses(gokern.ErrValue, gokern.BinOptions{Where: new(gokern.Condition)}, a)
	refuses(gokern.ErrTooLarge, gokern.BinOptions{MinLength: []int{1 << 16}}, a, a)
}
