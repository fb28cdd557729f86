"""The benchmark's networks and its judging. Nothing here depends on how long anything takes."""

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema

import corpus
import linnet
import oracle
from bench import interfaces, networks, operators
from bench.measure import Effort, Result, describe, measure
from bench.networks.onnx_form import channels_first
from bench.report import report, speedups
from scripts import list_operators
from small_models import DIGITS

SMALL = {"batch": 2, "size": (36, 52), "width": 0.3}


@pytest.mark.parametrize("name", networks.NAMES)
def test_both_forms_hold_one_network_and_linnet_runs_them(name, tmp_path):
    as_onnx, as_tflite = networks.export(name, tmp_path, **SMALL)
    (x,) = corpus.TrainedModel(as_tflite).inputs(1)[0]
    (expected,) = oracle.home_runtime(as_tflite, plain=False).run([x])
    assert 0.1 < np.sqrt(np.mean(expected**2)) < 10
    oracle.assert_close(linnet.Session(as_tflite).run([x])[0], expected, 1e-4)
    for engine in (oracle.home_runtime(as_onnx), linnet.Session(as_onnx)):
        oracle.assert_close(engine.run([channels_first(x)])[0], channels_first(expected), 1e-4)


def test_int8_twins_are_judged_as_integer_models(tmp_path):
    for path in networks.export("mobilenet_v2", tmp_path, int8=True, **SMALL):
        model = describe(path)
        assert model.slack == oracle.COARSE_SLACK
        model.expectation().check(linnet.Session(path).run)
    assert describe(DIGITS).slack == oracle.FLOAT_SLACK


SMALL_TRIALS = {name: make for name, make in operators.trials() if name.endswith("small")}


def test_small_cases_of_the_operator_sweep_are_right():
    for name, make in SMALL_TRIALS.items():
        model, inputs = trial = make()
        answers = linnet.Session(model, threads=1).run(inputs)
        peer = oracle.home_runtime(model, plain=False)
        assert operators.is_right(name, trial, answers, peer), name


NO_WORK_IN_A_RUN = """BlackmanWindow Constant EyeLike HammingWindow HannWindow MelWeightMatrix Shape
    Size Optional OptionalGetElement OptionalHasElement SequenceAt SequenceConstruct SequenceEmpty
    SequenceErase SequenceInsert SequenceLength
    BROADCAST_ARGS CALL CALL_ONCE DENSIFY RANK SHAPE STABLEHLO_COMPOSITE"""
READ_AS_CONCAT_OR_SPLIT = "ConcatFromSequence SplitToSequence"
UNKNOWN_TO_THE_PEER = "CausalConvWithState LinearAttention"


def operators_in(model):
    if model[4:8] != b"TFL3":
        nodes = onnx.load_from_string(model).graph.node
        return {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}
    codes = schema.ModelT.InitFromPackedBuf(model).operatorCodes
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    return {c.customCode.decode() if c.customCode else names[c.builtinCode] for c in codes}


def test_the_sweep_times_every_operator():
    supported = {name for names in list_operators.onnx_tables().values() for name in names}
    supported |= {*list_operators.tflite_builtins(), *list_operators.tflite_customs()}
    timed = {name for make in SMALL_TRIALS.values() for name in operators_in(make()[0])}
    left_out = f"{NO_WORK_IN_A_RUN} {READ_AS_CONCAT_OR_SPLIT} {UNKNOWN_TO_THE_PEER}"
    assert supported - timed == set(left_out.split())


def test_the_interface_sweep_times_each_feature(tmp_path, capsys):
    models = networks.export("mobilenet_v1", tmp_path, **SMALL)
    interfaces.main([*map(str, models), "--rounds", "1", "--files", "64"])
    lines = capsys.readouterr().out.splitlines()
    features = [*interfaces.MODEL_FEATURES] * 2 + ["read"] * 4 + ["write"] * 3
    assert [line.split()[0] for line in lines] == features
    assert "InferenceSession" in lines[0] and "delegate without copies" in lines[4]


def test_wrong_answer_is_marked():
    expected = describe(DIGITS).expectation(1)
    (right,) = measure(DIGITS, expected, ["linnet", "litert"], 1, Effort(1, 1, 0, restarts=1))
    assert right.counts and right.median > 0 and right.restart > 0
    expected.plain = expected.usual = [[expected.plain[0][0] + np.float32(0.01)]]
    (wrong,) = measure(DIGITS, expected, ["onnxruntime"], 1, Effort(1, 1, 0))
    assert "off by 0.01" in wrong.wrong


def test_speedup_is_over_the_fastest_right_peer_in_any_form():
    results = [
        Result("a.onnx", "linnet", 1, median=1),
        Result("a.onnx", "onnxruntime", 1, median=5),
        Result("a.onnx", "openvino", 1, median=0.1, wrong="off"),
        Result("a.tflite", "litert", 1, median=4),
        Result("b.onnx", "linnet", 1, median=2),
        Result("b.onnx", "ncnn", 1, median=0.5),
        Result("b.onnx", "openvino", 1, failure="crashed"),
    ]
    assert speedups(results) == {"a.onnx": 4, "b.onnx": 0.25}
    assert "geometric mean 1.00x, worst 0.25x (b.onnx). Losses: b.onnx." in report(results)
