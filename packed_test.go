package gokern_test

import (
	"context"
	"fmt"

	"gokern"
)

var fingerprints = gokern.Of([]uint8{0b1111_0000, 0b1100_0000, 0b0000_1111}, 3, 1)

func ExamplePackedCdist() {
	d, err := gokern.PackedCdist(context.Background(), gokern.Of([]uint8{0b1110_0000}, 1, 1), fingerprints, "hamming")
	fmt.Println(d.Data, err)
	// Output: [0.125 0.125 0.875] <nil>
}

func ExamplePackedPdist() {
	d, err := gokern.PackedPdist(context.Background(), fingerprints, "jaccard")
	fmt.Println(d.Data, err)
	// Output: [0.5 1 1] <nil>
}

func ExamplePackedNearest() {
	found, err := gokern.PackedNearest(context.Background(), gokern.Of([]uint8{0b1110_0000}), fingerprints, 1, "jaccard")
	fmt.Println(found.Indices.Data, found.Distances.Data, err)
	// Output: [0] [0.25] <nil>
}

func ExamplePackedWithin() {
	found, err := gokern.PackedWithin(context.Background(), fingerprints, fingerprints, 0.25, "hamming")
	fmt.Println(found.Indices, found.Offsets, err)
	// Output: [0 1 1 0 2] [0 2 4 5] <nil>
}
