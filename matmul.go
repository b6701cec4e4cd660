package gokern

import (
	"context"

	"gokern/pkg/matmul"
)

// Matmul multiplies (..., m, k) by (..., k, n) matrices, with the broadcasting and the vectors of
// numpy.matmul. Integers wrap, and bool is an OR of ANDs.
func Matmul[T Element](ctx context.Context, a, b Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, matmul.Product{A: a.view(c, "a"), B: b.view(c, "b")})
}

// MatmulAdd is [Matmul] plus add, in one pass. add broadcasts to the shape of the product.
func MatmulAdd[T Element](ctx context.Context, a, b, add Array[T]) (Array[T], error) {
	c := begin(ctx)
	return perform[T](c, matmul.Product{A: a.view(c, "a"), B: b.view(c, "b"), Add: add.view(c, "add")})
}
