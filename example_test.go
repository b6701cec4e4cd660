package gokern_test

import (
	"context"
	"fmt"
	"log"

	"gokern"
)

func ExampleCountNonzero() {
	grid := gokern.Of([]float32{0, 7, 0, 8, 9, 0}, 2, 3)
	n, err := gokern.CountNonzero(context.Background(), grid)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(n)
	// Output: 3
}

func ExampleCountNonzeroAlong() {
	grid := gokern.Of([]float32{0, 7, 0, 8, 9, 0}, 2, 3)
	perRow, err := gokern.CountNonzeroAlong(context.Background(), grid, -1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(perRow.Data)
	// Output: [1 2]
}

func ExampleNonzero() {
	grid := gokern.Of([]float32{0, 7, 0, 8, 9, 0}, 2, 3)
	at, err := gokern.Nonzero(context.Background(), grid)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rows", at.Row(0), "columns", at.Row(1))
	// Output: rows [0 1 1] columns [1 0 1]
}

func ExampleArgwhere() {
	grid := gokern.Of([]float32{0, 7, 0, 8, 9, 0}, 2, 3)
	at, err := gokern.Argwhere(context.Background(), grid)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(at.Row(0), at.Row(1), at.Row(2))
	// Output: [0 1] [1 0] [1 1]
}

func ExampleFlatNonzero() {
	grid := gokern.Of([]float32{0, 7, 0, 8, 9, 0}, 2, 3)
	at, err := gokern.FlatNonzero(context.Background(), grid)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(at)
	// Output: [1 3 4]
}

func ExampleBooleanMask() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	keep := gokern.Of([]bool{true, false, true})
	rows, err := gokern.BooleanMask(context.Background(), points, keep, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows.Shape, rows.Data)
	// Output: [2 2] [0 0 6 8]
}

func ExampleBooleanScatter() {
	rows := gokern.Of([]int32{1, 2, 3, 4}, 2, 2)
	keep := gokern.Of([]bool{true, false, true})
	full, err := gokern.BooleanScatter(context.Background(), rows, keep, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(full.Shape, full.Data)
	// Output: [3 2] [1 2 0 0 3 4]
}

func ExampleMatmul() {
	batch := gokern.Of([]int32{1, 0, 0, 1, 0, 2, 2, 0}, 2, 2, 2)
	right := gokern.Of([]int32{1, 2, 3, 4}, 2, 2)
	products, err := gokern.Matmul(context.Background(), batch, right)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(products.Row(0), products.Row(1))
	// Output: [1 2 3 4] [6 8 2 4]
}

func ExampleCdist() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	queries := gokern.Of([]float64{6, 8, 0, 0}, 2, 2)
	d, err := gokern.Cdist(context.Background(), queries, points)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Row(0), d.Row(1))
	// Output: [10 5 0] [0 5 10]
}

func ExamplePdist() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	d, err := gokern.Pdist(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Data)
	// Output: [5 10 5]
}

func ExampleWeights() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	d, err := gokern.Pdist(context.Background(), points, gokern.Metric("cityblock"), gokern.Weights([]float64{10, 1}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Data)
	// Output: [34 68 34]
}

func ExampleMinkowski() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	d, err := gokern.Pdist(context.Background(), points, gokern.Minkowski(1))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Data)
	// Output: [7 14 7]
}

func ExampleVariances() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	d, err := gokern.Pdist(context.Background(), points, gokern.Metric("seuclidean"), gokern.Variances([]float64{4, 4}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Data)
	// Output: [2.5 5 2.5]
}

func ExampleInverseCovariance() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	vi := gokern.Of([]float64{4, 0, 0, 4}, 2, 2)
	d, err := gokern.Pdist(context.Background(), points, gokern.Metric("mahalanobis"), gokern.InverseCovariance(vi))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", d.Data)
	// Output: [10.0 20.0 10.0]
}

func ExampleNearest() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	queries := gokern.Of([]float64{6, 8, 0, 0}, 2, 2)
	found, err := gokern.Nearest(context.Background(), queries, points, 2)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 2 {
		fmt.Println(found.Indices.Row(i), found.Distances.Row(i))
	}
	// Output:
	// [2 1] [0 5]
	// [0 1] [0 5]
}

func ExampleMaxDistance() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	query := gokern.Of([]float64{0, 0})
	found, err := gokern.Nearest(context.Background(), query, points, 3, gokern.MaxDistance(6))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Indices.Data, found.Distances.Data)
	// Output: [0 1 -1] [0 5 +Inf]
}

func ExampleNearestOthers() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	found, err := gokern.NearestOthers(context.Background(), points, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Indices.Data)
	// Output: [1 0 1]
}

func ExampleWithin() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	queries := gokern.Of([]float64{6, 8, 0, 0}, 2, 2)
	found, err := gokern.Within(context.Background(), queries, points, 5)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 2 {
		fmt.Println(found.Row(i))
	}
	// Output:
	// [0 5] [2 1]
	// [0 5] [0 1]
}

func ExampleWithinOthers() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	found, err := gokern.WithinOthers(context.Background(), points, 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Offsets, found.Indices)
	// Output: [0 1 3 4] [1 0 2 1]
}

func ExampleCountWithin() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	counts, err := gokern.CountWithin(context.Background(), points, points, 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counts)
	// Output: [2 3 2]
}

func ExampleIndex_Nearest() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	index, err := gokern.NewIndex(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	queries := gokern.Of([]float64{6, 8, 0, 0}, 2, 2)
	found, err := index.Nearest(context.Background(), queries, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Indices.Data)
	// Output: [2 0]
}

func ExampleIndex_Within() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	index, err := gokern.NewIndex(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	queries := gokern.Of([]float64{6, 8, 0, 0}, 2, 2)
	found, err := index.Within(context.Background(), queries, 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Row(0))
	// Output: [0 5] [2 1]
}

func ExampleIndex_CountWithin() {
	points := gokern.Of([]float64{0, 0, 3, 4, 6, 8}, 3, 2)
	index, err := gokern.NewIndex(context.Background(), points)
	if err != nil {
		log.Fatal(err)
	}
	counts, err := index.CountWithin(context.Background(), points, 5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counts)
	// Output: [2 3 2]
}

func ExampleIndex_Add() {
	ctx := context.Background()
	index, err := gokern.NewIndex(ctx, gokern.Of([]float64{0, 10, 20}, 3, 1))
	if err != nil {
		log.Fatal(err)
	}
	id, err := index.Add(ctx, gokern.Of([]float64{12}, 1, 1))
	if err == nil {
		err = index.Remove(ctx, 1)
	}
	if err != nil {
		log.Fatal(err)
	}
	found, err := index.Nearest(ctx, gokern.Of([]float64{10}), 2)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id, found.Indices.Data)
	// Output: 3 [3 0]
}

func ExampleWhere() {
	points, inStock := gokern.Of([]float64{0, 10, 20}, 3, 1), gokern.Of([]bool{true, false, true})
	found, err := gokern.Nearest(context.Background(), gokern.Of([]float64{11}), points, 3, gokern.Where(inStock))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found.Indices.Data, found.Distances.Data)
	// Output: [2 0 -1] [9 11 +Inf]
}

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
