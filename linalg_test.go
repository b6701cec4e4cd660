package gokern_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"gokern"
)

func ExampleSolve() {
	a := gokern.Of([]float64{2, 0, 0, 4, 0, 1, 1, 0}, 2, 2, 2)
	x, err := gokern.Solve(context.Background(), a, gokern.Of([]float64{2, 8}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Row(0), x.Row(1))
	// Output: [1 2] [8 2]
}

func ExampleInverse() {
	a := gokern.Of([]float32{2, 0, 0, 4, 1, 2, 2, 4}, 2, 2, 2)
	_, err := gokern.Inverse(context.Background(), a)
	fmt.Println(errors.Is(err, gokern.ErrSingular), err)
	// Output: true Singular matrix: a[1]
}

func ExampleDet() {
	det, err := gokern.Det(context.Background(), gokern.Of([]complex128{0, 2i, 3, 1}, 2, 2))
	fmt.Println(det.Data, err)
	// Output: [(0-6i)] <nil>
}

func ExampleLogDet() {
	sign, size, err := gokern.LogDet(context.Background(), gokern.Of([]float64{0, 1e300, 1e300, 0}, 2, 2))
	fmt.Printf("%v %.2f %v\n", sign.Data, size.Data, err)
	// Output: [-1] [1381.55] <nil>
}

func ExampleCholesky() {
	factor, err := gokern.Cholesky(context.Background(), gokern.Of([]float64{4, 2, 2, 10}, 2, 2))
	fmt.Println(factor.Data, err)
	// Output: [2 0 1 3] <nil>
}

func ExampleEigenSym() {
	values, vectors, err := gokern.EigenSym(context.Background(), gokern.Of([]float64{2, 1, 1, 2}, 2, 2))
	fmt.Printf("%.3f %.3f %v\n", values.Data, vectors.Data, err)
	// Output: [1.000 3.000] [0.707 0.707 -0.707 0.707] <nil>
}

func ExampleEigenvaluesSym() {
	values, err := gokern.EigenvaluesSym(context.Background(), gokern.Of([]float32{5, 0, 0, -1}, 2, 2))
	fmt.Println(values.Data, err)
	// Output: [-1 5] <nil>
}
