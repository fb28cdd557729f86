"""Trained transformers and a voice from Hugging Face, against ONNX Runtime at several sizes."""

from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import linnet
from oracle import COARSE_SLACK, FLOAT_SLACK, Expectation

rng = np.random.default_rng(0)


def noise(*shape):
    return rng.standard_normal(shape, np.float32)


def check(path, runs, slack=FLOAT_SLACK, **options):
    Expectation(Path(path), runs, slack).check(linnet.Session(path, **options).run)


@pytest.mark.parametrize(
    ("file", "slack"), [("model.onnx", FLOAT_SLACK), ("model_quantized.onnx", COARSE_SLACK)]
)
@pytest.mark.parametrize("backends", [["cpu", "reference"], ["opencl", "cpu"]], ids=lambda b: b[0])
def test_minilm(file, slack, backends):
    runs = []
    for batch, length in [(1, 1), (1, 13), (3, 40), (2, 128)]:
        tokens = rng.integers(1000, 30000, (batch, length))
        mask = np.arange(length) < length - 5 * np.arange(batch)[:, None]
        runs.append([tokens, mask.astype(np.int64), np.zeros_like(tokens)])
    check(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), runs, slack, backends=backends
    )


def test_piper_without_noise():
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    runs = [
        [
            rng.integers(1, 120, (len(lengths), max(lengths))),
            np.int64(lengths),
            np.float32([0, 1, 0]),
        ]
        for lengths in [[7], [31], [12, 9]]
    ]
    check(hf_hub_download("rhasspy/piper-voices", file), runs)


def test_vit(export):
    path = export("google/vit-base-patch16-224")
    check(path, [[noise(batch, 3, 224, 224)] for batch in (1, 3)])


def test_detr(export):
    path = export("facebook/detr-resnet-50")
    check(path, [[noise(1, 3, 320, 416)], [noise(2, 3, 199, 161)]])


def test_whisper(export):
    path = export("openai/whisper-tiny")
    sizes = [(1, 1), (2, 9)]
    check(path, [[noise(size[0], 80, 3000), rng.integers(0, 50000, size)] for size in sizes])


@pytest.mark.parametrize("batch", [1, 2])
def test_gpt2_with_its_cache(export, batch):
    path = export("distilbert/distilgpt2")
    session, runs = linnet.Session(path), []
    tokens = rng.integers(0, 50000, (batch, 6))
    cache = [np.zeros((batch, 12, 0, 64), np.float32)] * 12
    for _ in range(4):
        total = cache[0].shape[2] + tokens.shape[1]
        positions = np.tile(np.arange(cache[0].shape[2], total), (batch, 1))
        mask = np.where(np.arange(total) <= positions[:, None, :, None], 0, -1e9)
        runs.append([tokens, positions, mask.astype(np.float32), *cache])
        logits, *cache = session.run(runs[-1])
        tokens = logits[:, -1:].argmax(-1)
    check(path, runs)
