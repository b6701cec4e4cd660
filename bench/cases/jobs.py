"""Jobs: tasks as a user would write them, each with a floor against the best tool for it."""

from dataclasses import replace

from bench.case import Case, Floor
from bench.libraries import (
    FAISS,
    FPSAMPLE,
    NUMKONG,
    NUMPY,
    POLARS,
    PYKDTREE,
    PYTORCH,
    SCIPY,
    SKLEARN,
    VESIN,
    Library,
)
from bench.problems import conditions, geometry, index, labels, products, search
from bench.problems.distance import cdist, nearest
from bench.problems.embeddings import embeddings, fingerprints
from bench.problems.matmul import product
from bench.problems.selection import boolean_mask, count_nonzero, nonzero


def _job(case: Case, floor: float, peer: Library) -> Case:
    return replace(case, floors=[Floor(floor, peer)])


SMALL = [
    _job(boolean_mask("float32", (30,)), 0.7, NUMPY),
    _job(nonzero("bool", (8, 8)), 1.2, NUMPY),
    _job(count_nonzero("bool", (8, 8), axis=0), 4, NUMPY),
    _job(product("", "float64", (4, 4), (4, 4)), 1.2, NUMPY),
    _job(nearest("float64", 1, 50, 3, k=1), 1.5, SCIPY),
    _job(cdist("float64", 5, 5, 2), 1, SCIPY),
]

POINTS = [
    _job(nearest("float32", 100_000, 100_000, 3, k=1), 2.5, PYKDTREE),
    _job(nearest("float32", 100_000, 100_000, 3, k=16), 3.5, PYKDTREE),
    _job(search.scans(10, 10_000, 1_000_000, 3), 2.5, PYKDTREE),
    _job(search.lookup(1_000_000, 3), 1, PYKDTREE),
    _job(search.graph(50_000, 3, 0.053, uniform=True), 4, SCIPY),
    _job(search.graph(10_000, 64, 8.6), 3, SKLEARN),
    _job(search.pdist("float64", 3000, 32), 5, SCIPY),
    _job(search.classify(10_000, 64), 2.5, SKLEARN),
    _job(nearest("float32", 100_000, 10, 64, k=1), 2, FAISS),
    _job(nearest("float32", 100_000, 256, 64, k=1), 1.5, FAISS),
]

EMBEDDINGS = [
    *(
        _job(embeddings(queries, 100_000, 384, 10, metric), floor, peer)
        for queries, floor, peer in (
            (1, 1, NUMPY),
            (16, 1.3, FAISS),
            (100, 1.3, FAISS),
            (500, 1.5, FAISS),
        )
        for metric in ("cosine", "dot")
    ),
    *(
        _job(embeddings(m, 100_000, 384, 10, "cosine", indexed=True, skewed=skewed), floor, peer)
        for m, floor, peer in ((1, 3, NUMPY), (100, 1.8, FAISS))
        for skewed in (False, True)
    ),
    _job(fingerprints(200, 100_000, 1024, 10, "hamming", 0.5), 2.5, FAISS),
    _job(fingerprints(1, 100_000, 2048, 10, "jaccard", 0.05), 2, NUMKONG),
]

INDEX = [
    _job(index.filtered(1, 100_000, 384, 10, percent=90), 3.5, NUMPY),
    _job(index.filtered(100, 100_000, 384, 10, percent=50), 3, FAISS),
    _job(index.filtered(1, 100_000, 384, 10, percent=5), 4, FAISS),
    _job(index.filtered(100, 100_000, 384, 10, percent=5), 2.5, NUMPY),
    _job(index.filtered(1, 100_000, 384, 10, percent=0.1), 1.5, FAISS),
    _job(index.changing(100_000, 384, 10, rounds=20, batch=100, queries=5), 6, FAISS),
    _job(index.stored(100_000, 384, 10, queries=5), 1.5, FAISS),
]

GEOMETRY = [
    _job(geometry.periodic(50_000, neighbours=30), 1.5, VESIN),
    _job(geometry.globe(100_000, 100_000), 2.5, PYKDTREE),
    _job(geometry.farthest((100_000, 3), 2048), 4, FPSAMPLE),
    _job(geometry.farthest((32, 4096, 3), 1024), 6, FPSAMPLE),
    _job(geometry.clusters(100_000, 3, 0.025), 4, SKLEARN),
]

EXTREMES = [
    _job(geometry.wide_count(20_000, 0.5), 5, SCIPY),
    _job(geometry.wide_count(30_000, 0.5, equal=True), 1.5, SKLEARN),
    _job(geometry.whole_ball(2_000_000, 3), 1.5, NUMPY),
    _job(geometry.directions(50_000, 50_000, 3, k=5), 2.5, PYKDTREE),
    _job(embeddings(100, 100_000, 384, 1000, "cosine"), 1.2, FAISS),
    _job(embeddings(1, 100_000, 384, 10, "dot", layout="fortran"), 1, NUMPY),
]

CONDITIONS = [
    _job(conditions.areas((20, 1080, 1920), 0.5), 1.8, NUMPY),
    _job(conditions.smaller(2**22), 3, POLARS),
    _job(conditions.candidates((120_000, 91), 0.999), 3, NUMPY),
    _job(conditions.crop(2**20), 4, NUMPY),
]

LABELS = [
    _job(labels.areas("uint8", (20, 1080, 1920), 21, "patches"), 10, PYTORCH),
    _job(labels.areas("uint8", (20, 1080, 1920), 21), 3.5, PYTORCH),
    _job(labels.confusion("uint8", (20, 1080, 1920), 21, "patches"), 6, NUMPY),
    _job(labels.sums("float32", 1_000_000, 3, 50_000), 3, SCIPY),
    replace(labels.k_means(100_000, 64, 256, 10), floors=[Floor(1.5, SKLEARN), Floor(1.5, FAISS)]),
]

PRODUCTS = [
    _job(products.rigid_motion(2**20), 3, PYTORCH),
    _job(products.mask_overlaps(100, 20, 480, 640), 3, NUMPY),
    _job(products.byte_scores(1024, 768, 1024), 1.6, NUMPY),
    _job(products.any_shared(64, 20_000, 50), 1, NUMPY),
    _job(product("matvec", "float32", (2**20, 3), (3,)), 1.5, NUMPY),
]
