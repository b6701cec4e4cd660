package gokern_test

import (
	"context"
	"fmt"

	"gokern"
)

func ExampleFarthestPoints() {
	points := gokern.Of([]float32{0, 0, 1, 0, 9, 0, 5, 0}, 4, 2)
	chosen, err := gokern.FarthestPoints(context.Background(), points, 3, 0)
	fmt.Println(chosen.Data, err)
	// Output: [0 2 3] <nil>
}
