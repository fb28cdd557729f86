"""TFLite's operators that move or index values, against LiteRT's reference kernels."""

import numpy as np
import pytest

from tflite_writer import Model, Tensor, check, constant, fed, options, typed

IMAGE = (2, 4, 6, 8)
WIDTHS = [[0, 1], [2, 1], [0, 0], [1, 3]]

# Each is an operator, its inputs after the first, and its options.
MOVES = [
    ("RESHAPE", [[3, -1, 4]], None),
    ("RESHAPE", [], options("Reshape", newShape=[-1, 6])),
    ("EXPAND_DIMS", [-2], None),
    ("TRANSPOSE", [[2, 0, -1, 1]], None),
    ("TILE", [[1, 2, 1, 3]], None),
    ("BROADCAST_TO", [[3, *IMAGE]], None),
    ("DEPTH_TO_SPACE", [], options("DepthToSpace", blockSize=2)),
    ("SPACE_TO_DEPTH", [], options("SpaceToDepth", blockSize=2)),
    ("SPACE_TO_BATCH_ND", [constant([2, 3]), [[1, 1], [2, 1]]], None),
    ("BATCH_TO_SPACE_ND", [constant([1, 2]), [[1, 0], [2, 1]]], None),
    ("PAD", [WIDTHS], None),
    ("MIRROR_PAD", [WIDTHS], options("MirrorPad", mode=0)),
    ("MIRROR_PAD", [[[0, 0], [2, 3], [0, 0], [0, 0]]], options("MirrorPad", mode=1)),
    ("SLICE", [[1, 0, 2, 3], [1, -1, 3, -1]], None),
    ("REVERSE_V2", [[1, -2]], None),
    ("GATHER", [[[3, 0], [1, 1]]], options("Gather", axis=-2)),
    ("GATHER", [[[3, 0, 2], [1, 1, 5]]], options("Gather", axis=2, batchDims=-1)),
    ("GATHER_ND", [[[1, 3], [0, 2], [1, 0]]], None),
    ("RESIZE_NEAREST_NEIGHBOR", [[7, 5]], options("ResizeNearestNeighbor")),
]


@pytest.mark.parametrize(("name", "rest", "settings"), MOVES, ids=[move[0] for move in MOVES])
def test_move(name, rest, settings):
    """With constant arguments, and then with arguments that arrive at each run."""
    for dtype in ("float32", "int8", "uint8"):
        check(name, [typed(dtype, 4, IMAGE), *rest], settings=settings, tolerance=0)
    late = [item if isinstance(item, Tensor) else fed(item) for item in rest]
    check(name, [Tensor(IMAGE), *late], settings=settings)


@pytest.mark.parametrize("name", ["RESHAPE", "TRANSPOSE", "GATHER", "TILE"])
def test_stored_values_are_copied_whatever_the_scales(name):
    argument = [6, 19] if name == "RESHAPE" else [1, 1, 2] if name == "TILE" else [1, 0, 2]
    settings = options("Gather", axis=1) if name == "GATHER" else None
    check(name, [typed("int8"), argument], Tensor((), "int8", 0.5, 20), settings, tolerance=0)


def test_squeeze_and_scalars():
    check("SQUEEZE", [Tensor((1, 3, 1, 2))], settings=options("Squeeze"))
    check("SQUEEZE", [Tensor((1, 3, 1, 2))], settings=options("Squeeze", squeezeDims=[-2]))
    check("RESHAPE", [Tensor((1, 1))], settings=options("Reshape", newShape=[0]))
    check("RESHAPE", [Tensor((1, 1)), constant([], "int32")])


def test_sequences_move_to_the_batch_and_back():
    check("SPACE_TO_BATCH_ND", [Tensor((2, 7, 3)), [3], [[1, 1]]])
    check("BATCH_TO_SPACE_ND", [Tensor((6, 3, 3)), [3], [[2, 0]]])


@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
def test_padding_with_a_value(dtype):
    x = typed(dtype, 4, IMAGE)
    check("PADV2", [x, WIDTHS, x.like(shape=())], tolerance=0)
    check("DILATE", [x, [1, 3, 2, 1], x.like(shape=())], tolerance=0)


@pytest.mark.parametrize("size", [(9, 11), (3, 2), (1, 12), (12, 4), (53, 100)])
@pytest.mark.parametrize("flags", [(False, False), (True, False), (False, True), (True, True)])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16"])
def test_resize(dtype, flags, size):
    fields = dict(zip(["alignCorners", "halfPixelCenters"], flags, strict=True))
    inputs = [typed(dtype, 4, (2, 4, 6, 3)), size]
    check("RESIZE_NEAREST_NEIGHBOR", inputs, None, options("ResizeNearestNeighbor", **fields))
    if not all(flags):
        check("RESIZE_BILINEAR", inputs, None, options("ResizeBilinear", **fields))


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int32"])
def test_joining_and_splitting(dtype, axis):
    x = typed(dtype, 4, (4, 6, 8))
    parts, size = [x.like() for _ in range(3)], x.shape[axis]
    check("CONCATENATION", parts, None, options("Concatenation", axis=axis))
    check("PACK", parts, None, options("Pack", valuesCount=3, axis=axis))
    check("UNPACK", [x], [x.like() for _ in range(size)], options("Unpack", num=size, axis=axis))
    check("SPLIT", [axis, x], parts[:2], options("Split", numSplits=2))
    check("SPLIT_V", [x, [1, -1, 2], axis], parts, options("SplitV", numSplits=3))
    check("SPLIT", [fed(axis), x], parts[:2], options("Split", numSplits=2))
    check("SPLIT_V", [x, [1, -1, 2], fed(axis)], parts, options("SplitV", numSplits=3))


def test_uint8_concatenation_requantizes():
    parts = [Tensor((2, 9), "uint8", scale, zero) for scale, zero in [(0.1, 100), (0.03, 17)]]
    check("CONCATENATION", parts, Tensor((), "uint8", 0.08, 90), options("Concatenation", axis=1))


@pytest.mark.parametrize("seed", range(40))
def test_strided_slice(seed):
    random = np.random.default_rng(seed)
    begin, end = random.integers(-6, 7, (2, 3))
    strides = random.choice([-2, -1, 1, 1, 3], 3)
    shrunk = random.random(3) < 0.25
    begin[shrunk], strides[shrunk] = random.integers(-4, 4), 1
    masks = dict(zip(["beginMask", "endMask"], random.integers(8, size=2).tolist(), strict=True))
    settings = options("StridedSlice", shrinkAxisMask=int(shrunk @ [1, 2, 4]), **masks)
    arguments = [item.tolist() for item in (begin, end, strides)]
    (result,) = check("STRIDED_SLICE", [Tensor((4, 5, 6)), *arguments], settings=settings)
    if result.size:  # LiteRT cannot hand over an empty result that it sized during the run
        check("STRIDED_SLICE", [Tensor((4, 5, 6)), *map(fed, arguments)], settings=settings)


@pytest.mark.parametrize(
    "masks",
    [
        {"ellipsisMask": 1},
        {"ellipsisMask": 2, "shrinkAxisMask": 4},
        {"newAxisMask": 2, "shrinkAxisMask": 1},
        {"ellipsisMask": 1, "newAxisMask": 4},
        {"offset": True},
    ],
    ids=str,
)
def test_strided_slice_with_special_entries(masks):
    shape = (4, 5, 6) if "offset" in masks else (4, 5, 6, 3)
    inputs = [Tensor(shape), [1, 1, 1], [2, 3, 2], [1, 1, 1]]
    check("STRIDED_SLICE", inputs, settings=options("StridedSlice", **masks))


def test_describing_and_making():
    x, result = Tensor(IMAGE), Tensor((), "int32")
    check("SHAPE", [x], result, options("Shape", outType=2))
    check("RANK", [x], result)
    check("BROADCAST_ARGS", [fed([3, 1, 5]), fed([4, 1])], result)
    check("FILL", [fed([2, 3]), Tensor()], Tensor())
    check("RANGE", [fed(9), fed(-3), fed(-5)])
    check("RANGE", [fed(0.5), fed(2.0), fed(0.4)])
    for axis in (-1, 0, 1):
        inputs = [fed([[0, 3, -1], [4, 1, 2]]), 4, 2.5, -1.0]
        check("ONE_HOT", inputs, Tensor(), options("OneHot", axis=axis))


def test_dynamic_batch_through_shape_arithmetic():
    model, vector = Model(), Tensor((1,), "int32")
    x = Tensor((1, 3, 4), signature=(-1, 3, 4))
    shape = model.add("SHAPE", [x], vector.like(shape=(3,)), options("Shape", outType=2))
    first = options("StridedSlice", shrinkAxisMask=1)
    batch = model.add("STRIDED_SLICE", [shape, [0], [1], [1]], vector.like(shape=()), first)
    flat = model.add("PACK", [batch, 12], vector.like(shape=(2,)), options("Pack", valuesCount=2))
    model.add("RESHAPE", [x, flat], Tensor((1, 12), signature=(-1, 12)))
    for size in (1, 5):
        model.check(shapes=[(size, 3, 4)])


@pytest.mark.parametrize("scale", [None, 0.1, [0.1, 0.2, 0.3, 0.4]], ids=str)
def test_embedding_lookup(scale):
    table = constant(
        np.arange(24).reshape(4, 2, 3) - 9, "int8" if scale else "float32", scale=scale
    )
    check("EMBEDDING_LOOKUP", [fed([3, 0, 3, 1]), table], Tensor())


@pytest.mark.parametrize("combiner", range(3))
def test_sparse_embedding_lookup(combiner):
    indices = fed([[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 2]])
    inputs = [fed([1, 3, 0, 1]), indices, fed([2, 2, 3]), fed([1.0, 2.0, 4.0, 0.5]), Tensor((4, 3))]
    settings = options("EmbeddingLookupSparse", combiner=combiner)
    check("EMBEDDING_LOOKUP_SPARSE", inputs, Tensor(), settings)


@pytest.mark.parametrize("size", [1, 2, 3, 8, 1000])
def test_hashtable_lookup(size):
    keys = list(range(-3, 5 * size - 3, 5))
    inputs = [fed(list(range(-5, 5 * size))), keys, Tensor((size, 2))]
    check("HASHTABLE_LOOKUP", inputs, [Tensor(), Tensor((), "uint8")])


@pytest.mark.parametrize(("batch_axis", "axis"), [(0, 2), (2, 1)])
def test_reverse_sequence(batch_axis, axis):
    settings = options("ReverseSequence", seqDim=axis, batchDim=batch_axis)
    check("REVERSE_SEQUENCE", [Tensor((4, 4, 4, 2)), fed([0, 4, 1, 3])], settings=settings)


def test_diagonals():
    check("MATRIX_DIAG", [Tensor((2, 3))])
    for shape in [(2, 3, 5), (2, 5, 3)]:
        check("MATRIX_SET_DIAG", [Tensor(shape), Tensor((2, 3))])


def test_scattering():
    check("SCATTER_ND", [fed([[1], [3], [1]]), Tensor((3, 2)), [4, 2]], Tensor())
    settings = options("SparseToDense")
    check("SPARSE_TO_DENSE", [fed([[0, 1], [2, 2]]), [3, 4], Tensor((2,)), 9.0], Tensor(), settings)
    check("SPARSE_TO_DENSE", [fed([1, 3]), fed([5]), Tensor(), 0.0], Tensor(), settings)
    start = Tensor((3,), "int32", sample=(-2, 5))
    check("DYNAMIC_UPDATE_SLICE", [Tensor((3, 5, 4)), Tensor((1, 2, 3)), start], runs=4)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_segments(dtype):
    check("SEGMENT_SUM", [Tensor((5, 3), dtype), fed([0, 0, 1, 2, 2])])
    for function in ("SUM", "PROD", "MAX", "MIN"):
        inputs = [Tensor((2, 2, 3), dtype), fed([[2, -1], [0, 2]]), 4]
        check(f"UNSORTED_SEGMENT_{function}", inputs)
