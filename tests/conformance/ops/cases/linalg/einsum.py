import numpy as np

from tests.conformance.ops.cases.case import raw, sample


def einsum(equation, *shapes, dtype=np.float32, **options):
    inputs = [sample(shape, dtype, -1, 1, seed) for seed, shape in enumerate(shapes)]
    return raw("Einsum", equation, inputs=inputs, equation=equation, **options)


CASES = [
    *(
        einsum("ab,bc->ac", (3, 4), (4, 5), dtype=d)
        for d in (np.float32, np.float64, np.float16, np.int32, np.complex64)
    ),
    einsum("ba,cb->ca", (4, 3), (5, 4)),
    einsum("aecd,abcd->acbe", (2, 40, 3, 16), (2, 50, 3, 16)),
    einsum("acbe,aecd->abcd", (2, 3, 50, 40), (2, 40, 3, 16)),
    einsum("abc,cde->abde", (2, 64, 96), (96, 4, 32)),
    einsum("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2)),
    einsum("i...,i...->...", (3, 1, 2), (3, 4, 1)),
    einsum("aab,bcd->ac", (3, 3, 2), (2, 4, 5)),
    einsum("a,b->ba", (3,), (4,)),
    einsum("a,a->aa", (3,), (3,)),
    einsum(",->", (), ()),
    einsum("ab,bc->ac", (3, 0), (0, 2)),
    einsum("ab,bc->ac", (0, 2), (2, 2)),
    einsum("abc->cba", (2, 3, 4)),
    einsum("abc->b", (2, 3, 4)),
    einsum("aa->", (3, 3)),
    einsum("aba->ab", (3, 2, 3)),
    einsum("a->aaa", (2,)),
    einsum("ab->a", (2, 0)),
    einsum("ab,bc->ac", (3, 4), (5, 2), refusal="must have size 4"),
    einsum("ab->a", (3,), refusal="does not fit"),
    einsum("...a->a", (3, 2), refusal="needs an ellipsis"),
]
