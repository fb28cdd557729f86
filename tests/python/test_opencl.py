"""The opencl back end, on whatever device there is: in CI that is PoCL.

The operator tests are those of the cpu back end. PoCL takes most of a second to compile a program,
so few seeds run unless LINNET_OPENCL_SEEDS asks for more."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import corpus
import linnet
import test_convolution as products
import test_cpu_formulas as formulas
import test_cpu_steps as steps
from oracle import assert_close
from small_models import DIGITS, SEVEN, SUM_AND_DIFFERENCE, from_text
from step_graphs import Graph

pytestmark = pytest.mark.unsanitized

SEEDS = int(os.environ.get("LINNET_OPENCL_SEEDS", 0))
SMALL_MODELS = ["mnist_cntk", "mobilenet_v1_025_f32", "tiny_resnet8_f32"]


@pytest.fixture(scope="module", autouse=True)
def device(build_folder):
    if not (build_folder / "linnet-backends/opencl.so").exists():
        pytest.skip("the opencl back end is not built")
    usable = [device for device in linnet.devices() if not device.problem]
    if not usable:
        pytest.skip("there is no usable OpenCL device")
    return usable[0]


@pytest.fixture(scope="module", autouse=True)
def cache(build_folder):
    """Programs are kept in the build tree, and not in the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(build_folder.resolve() / "cache"))
        yield


def seeded(cases):
    """Each (test, usual number of seeds) as pytest's parameters."""
    return [
        pytest.param(test, seed, id=f"{test.__name__}-{seed}")
        for test, count in cases
        for seed in range(SEEDS or count)
    ]


def compare(model, inputs, tolerance, backends=("opencl",)):
    """Returns the session's placement."""
    expected = linnet.Session(model, 1, ["reference"], optimize=False).run(inputs)
    session = linnet.Session(model, 1, backends)
    for actual, wanted in zip(session.run(inputs), expected, strict=True):
        assert_close(actual, wanted, tolerance if wanted.dtype.kind == "f" else 0)
    return session.placement()


# Operators


@pytest.mark.parametrize(
    ("test", "seed"),
    seeded(
        [
            (products.test_dense_and_grouped, 8),
            (products.test_depthwise, 5),
            (products.test_transposed, 5),
            (products.test_blocks_with_residuals_and_concatenation, 1),
            (products.test_matrix_products, 5),
        ]
    ),
)
def test_products(test, seed):
    test(lambda net: compare(net.serialize(), net.feed, 5e-5), seed)


@pytest.fixture
def on_opencl(monkeypatch):
    """Has `Graph.check` compare each output that the device can compute alone."""

    def check(g, *outputs, tolerance=1e-5):
        inputs, ops, refused = list(g.inputs.values()), [], []
        for output in outputs:
            try:
                ops += [node.op for node in compare(g.model([output]), inputs, tolerance)]
            except linnet.UnsupportedError as error:
                assert "no listed back end takes it" in str(error)
                refused.append(str(error).split()[0])
        assert set(refused) <= {"cumulate", "top_k", "scatter", "pool"}
        assert len(refused) < len(outputs) and refused.count("pool") <= 2
        return ops

    monkeypatch.setattr(Graph, "check", check)


@pytest.mark.usefixtures("on_opencl")
@pytest.mark.parametrize(
    ("test", "seed"),
    seeded(
        [
            (formulas.test_elementwise_chains, 4),
            (steps.test_views_and_copies, 2),
            (steps.test_pooling, 4),
            (steps.test_functions_along_axes, 1),
        ]
    ),
)
def test_steps(test, seed):
    test(seed)


@pytest.mark.usefixtures("on_opencl")
@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        (formulas.test_special_values, ["Erf"]),
        (steps.test_gather_and_scatter, [np.float32, 1]),
        (steps.test_softmax_over_many_small_slabs, [(2, 150, 21, 2)]),
        (steps.test_normalization, [(2, 6, 9, 7)]),
        (steps.test_attention, [4, 2, 1, 37, 16, "keys"]),
        (steps.test_attention, [3, 3, 19, 19, 5, "causal"]),
        (steps.test_attention, [3, 3, 19, 19, 5, "full"]),
    ],
    ids=lambda item: getattr(item, "__name__", None),
)
def test_chosen_steps(test, arguments):
    test(*arguments)


def compare_operator(name, x, **fields):
    expected, actual = (
        linnet.Operator(name, [linnet.TensorInfo(x.shape, x.dtype)], backends=[backend], **fields)(
            x
        )
        for backend in ("reference", "opencl")
    )
    assert_close(actual, expected, 1e-5)


@pytest.mark.parametrize("method", ["bilinear", "nearest", "area", "bicubic"])
@pytest.mark.parametrize("border", ["replicate", "constant", "exclude"])
@pytest.mark.parametrize("size", [(5, 31), (13, 4), (13, 11)])
def test_resize(method, border, size):
    x = Graph().numbers((2, 13, 11, 5))
    fields = {"method": method, "border": border, "border_value": 2, "antialias": size[0] == 5}
    compare_operator("resize", x, axes=(1, 2), sizes=size, **fields)


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric", "edge", "wrap"])
def test_pad(mode):
    x = Graph().numbers((3, 7, 6), special=True)
    compare_operator("pad", x, mode=mode, before=(1, -2, 3), after=(0, 4, -1), value=-np.inf)


def test_an_index_out_of_range_is_an_error():
    model = from_text("(float[4, 3] x, int64[2] i) => (float[2, 3] y) { y = Gather(x, i) }")
    session, x = linnet.Session(model, backends=["opencl"]), np.eye(4, 3, dtype=np.float32)
    for index in (4, -5, 2**40):
        with pytest.raises(linnet.ArgumentError, match='gather "y": an index is out of range'):
            session.run([x, np.array([0, index])])
    np.testing.assert_array_equal(session.run([x, np.array([2, -4])])[0], x[[2, 0]])


# Models and sessions


@pytest.mark.usefixtures("test_data")
@pytest.mark.parametrize(
    "model", [m for m in corpus.models("float") if m.path.stem in SMALL_MODELS], ids=str
)
def test_small_model(model):
    model.expectation().check(linnet.Session(model.path, backends=["opencl"]).run)


def test_what_it_cannot_run_falls_back_with_a_reason():
    model = from_text("""(float[n, 600] x, float[600, 600] w) => (float[n, 600] y) <int64 a = {1}> {
        product = MatMul(x, w)
        y = CumSum(product, a)
    }""")
    inputs = [np.ones((600, 600), np.float32)] * 2
    with pytest.raises(linnet.UnsupportedError, match="opencl: it has no kernel for this operator"):
        compare(model, inputs, 0)
    product, total = compare(model, inputs, 0, ["opencl", "cpu"])
    assert (product.backend, product.reason) == ("opencl", "")
    assert (total.backend, total.reason) == ("cpu", "opencl: it has no kernel for this operator")
    island, _ = compare(model, [inputs[0][:1], inputs[1]], 0, ["opencl", "cpu"])
    assert island.backend == "cpu" and "not worth" in island.reason


def test_weights_outlive_the_plans_that_first_used_them():
    g = Graph()
    model = g.model([g.MatMul(g.input(1, 40), g.constant(40, 24))])
    device, host = (
        linnet.Session(model, 1, [name], dynamic_inputs=True) for name in ("opencl", "reference")
    )
    for rows in [*range(1, 40), 1]:
        x = g.numbers((rows, 40))
        assert_close(device.run([x])[0], host.run([x])[0], 1e-5)


def test_strided_arrays():
    a, out = np.arange(6, dtype=np.float32).reshape(3, 2).T, np.zeros((2, 2, 6), np.float32)
    linnet.Session(SUM_AND_DIFFERENCE, 1, ["opencl"]).run([a, a[::-1]], list(out[..., ::2]))
    np.testing.assert_array_equal(out[..., ::2], [a + a[::-1], a - a[::-1]])
    assert not out[..., 1::2].any()


def test_sessions_run_side_by_side():
    model, picture = linnet.Model(DIGITS), np.load(SEVEN)

    def classify(_):
        session = linnet.Session(model, backends=["opencl"])
        return {int(session.run([picture])[0].argmax()) for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classify, range(4))) == [{7}] * 4


@pytest.mark.parametrize("option", ["float16", "float16_storage"])
def test_float16_on_request(device, option):
    if option == "float16" and "without float16" in device.description:
        with pytest.raises(linnet.UnsupportedError, match="no float16 arithmetic"):
            linnet.Session(DIGITS, backends=["opencl:float16"])
        return
    exact, coarse = (
        linnet.Session(DIGITS, backends=[name]).run([np.load(SEVEN)])[0]
        for name in ("opencl", f"opencl:{option}")
    )
    assert_close(coarse, exact, 1e-2)
    assert (coarse != exact).any()


def test_options(device):
    linnet.Session(DIGITS, backends=[f"opencl:{device.description.split()[0]}:no_cache"])
    with pytest.raises(linnet.UnsupportedError, match='no device "99"'):
        linnet.Session(DIGITS, backends=["opencl:device=99"])
    with pytest.raises(linnet.ArgumentError, match='no option "fast"'):
        linnet.Session(DIGITS, backends=["opencl:fast"])


def test_the_command_lists_devices_or_says_why_there_are_none(cli, device, tmp_path):
    assert f"{device.description}: usable" in cli("devices").stdout
    without_drivers = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    (none,) = json.loads(cli("devices", "--json", env=without_drivers).stdout)["opencl"]
    refusal = cli("run", DIGITS, "--random", "-b", "opencl,cpu", env=without_drivers, status=1)
    assert "no OpenCL driver" in none["problem"] and none["problem"] in refusal.stderr


# The cache


def add_and_subtract():
    session = linnet.Session(SUM_AND_DIFFERENCE, backends=["opencl"])
    a, b = np.full((2, 3), 5, np.float32), np.ones((2, 3), np.float32)
    assert [y[1, 2] for y in session.run([a, b])] == [6, 4]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[:-100], lambda whole: whole[:-99] + b"?" + whole[-98:]],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_cache_is_rebuilt(monkeypatch, tmp_path, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add_and_subtract()
    harmed, spared = files = sorted((tmp_path / "linnet/opencl").iterdir())
    harmed.write_bytes(damage(harmed.read_bytes()))
    before = [file.stat().st_ino for file in files]
    add_and_subtract()
    assert harmed.stat().st_ino != before[0] and spared.stat().st_ino == before[1]


def test_a_cache_that_cannot_be_written_does_no_harm(monkeypatch, tmp_path):
    (tmp_path / "linnet").write_text("a file in the way")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    add_and_subtract()
