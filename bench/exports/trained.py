"""Trained models from Hugging Face, with dynamic shapes."""

from typing import Any

import timm
import torch
import transformers

from .traced import Traced


def pretrained(kind: Any, name: str) -> Any:
    return kind.from_pretrained(name, attn_implementation="eager")


def classifier(name: str) -> Traced:
    model = pretrained(transformers.AutoModelForImageClassification, name)
    inputs = {"pixels": (torch.zeros(2, 3, 224, 224), {0: "batch"})}
    return Traced(model, inputs, lambda pixels: model(pixels).logits)


def detector(name: str) -> Traced:
    model = pretrained(transformers.AutoModelForObjectDetection, name)

    def detect(pixels: torch.Tensor) -> Any:
        found = model(pixels)
        return found.logits, found.pred_boxes

    axes = {0: "batch", 2: "height", 3: "width"}
    return Traced(model, {"pixels": (torch.zeros(2, 3, 256, 320), axes)}, detect)


def transcriber(name: str) -> Traced:
    model = pretrained(transformers.WhisperForConditionalGeneration, name)

    def transcribe(features: torch.Tensor, tokens: torch.Tensor) -> Any:
        mask = torch.ones_like(tokens)
        return model(features, None, tokens, mask, use_cache=False).logits

    inputs = {
        "features": (torch.zeros(2, 80, 3000), {0: "batch"}),
        "tokens": (torch.ones(2, 4, dtype=torch.int64), {0: "batch", 1: "length"}),
    }
    return Traced(model, inputs, transcribe)


def decoder(name: str) -> Traced:
    """Takes tokens, their positions, a mask to add to the scores, and each layer's cache."""
    model = pretrained(transformers.AutoModelForCausalLM, name)

    def step(*given: torch.Tensor) -> Any:
        tokens, positions, mask, *past = given
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = model(
            tokens, position_ids=positions, attention_mask=mask, past_key_values=cache
        ).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    config, rows = model.config, {0: "batch", 1: "length"}
    inputs = {
        "tokens": (torch.ones(2, 3, dtype=torch.int64), rows),
        "positions": (torch.ones(2, 3, dtype=torch.int64), rows),
        "mask": (torch.zeros(2, 1, 3, 8), {0: "batch", 2: "length", 3: "total"}),
    }
    for index in range(2 * config.n_layer):
        example = torch.zeros(2, config.n_head, 5, config.n_embd // config.n_head)
        inputs[f"past_{index}"] = (example, {0: "batch", 2: "past"})
    return Traced(model, inputs, step)


KINDS = {"vit": classifier, "detr": detector, "whisper": transcriber, "gpt2": decoder}


def load(name: str) -> Traced:
    if name.startswith("timm/"):
        model = timm.create_model(name.removeprefix("timm/"), pretrained=True)
        return Traced(model, {"picture": (torch.zeros(1, 3, 224, 224), {0: "batch"})})
    return KINDS[transformers.AutoConfig.from_pretrained(name).model_type](name)
