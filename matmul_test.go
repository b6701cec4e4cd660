package gokern_test

import (
	"context"
	"fmt"
	"log"

	"gokern"
)

func ExampleMatmulAdd() {
	points := gokern.Of([]float64{1, 0, 0, 2}, 2, 2)
	quarterTurn := gokern.Of([]float64{0, 1, -1, 0}, 2, 2)
	shift := gokern.Of([]float64{10, 20}, 2)
	moved, err := gokern.MatmulAdd(context.Background(), points, quarterTurn, shift)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(moved.Row(0), moved.Row(1))
	// Output: [10 21] [8 20]
}
