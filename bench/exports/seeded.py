"""Published architectures, as their libraries define them, with seeded weights and fixed shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import nn

from .traced import Inputs, Traced


def noise(**shapes: tuple[int, ...]) -> Inputs:
    return {name: (2 * torch.rand(shape) - 1, {}) for name, shape in shapes.items()}


def classifier(name: str) -> Traced:
    model = timm.create_model(name)
    return Traced(model, noise(picture=(1, *model.default_cfg["input_size"])))


def shufflenet() -> Traced:
    return Traced(torchvision.models.shufflenet_v2_x1_0(), noise(picture=(1, 3, 224, 224)))


def espcn() -> Traced:
    """The sub-pixel super-resolution network of PyTorch's examples, which enlarges three times."""
    layers = []
    for inputs, outputs, kernel in [(1, 64, 5), (64, 64, 3), (64, 32, 3), (32, 9, 3)]:
        layers += [nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.ReLU()]
    model = nn.Sequential(*layers[:-1], nn.PixelShuffle(3))
    return Traced(model, noise(picture=(1, 1, 224, 224)))


def segformer() -> Traced:
    config = transformers.SegformerConfig(num_labels=150, attn_implementation="eager")
    model = transformers.SegformerForSemanticSegmentation(config)
    return Traced(model, noise(picture=(1, 3, 256, 256)), lambda x: model(x).logits)


def wav2vec2() -> Traced:
    """The base model on a second of sound, with four of its twelve equal layers."""
    config = transformers.Wav2Vec2Config(num_hidden_layers=4, attn_implementation="eager")
    model = transformers.Wav2Vec2ForCTC(config)
    return Traced(model, noise(sound=(1, 16000)), lambda x: model(x).logits)


def llama() -> Traced:
    """Six of the thirty layers of SmolLM2-135M, on a prompt of 64 embedded tokens."""
    config = transformers.LlamaConfig(
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=6,
        num_attention_heads=9,
        num_key_value_heads=3,
        attn_implementation="eager",
    )
    model = transformers.LlamaModel(config)
    mask = torch.full((1, 1, 64, 64), torch.finfo().min).triu(1)

    def read(prompt: torch.Tensor) -> Any:
        return model(inputs_embeds=prompt, attention_mask=mask, use_cache=False)[0]

    return Traced(model, noise(prompt=(1, 64, 576)), read)


def t5() -> Traced:
    """The encoder of T5-small, on 64 embedded tokens."""
    model = transformers.T5EncoderModel(transformers.T5Config(attn_implementation="eager"))
    return Traced(model, noise(text=(1, 64, 512)), lambda x: model(inputs_embeds=x)[0])


DESIGNS: dict[str, Callable[[], Traced]] = {
    "convnext": partial(classifier, "convnext_atto"),
    "convnext_v2": partial(classifier, "convnextv2_atto"),
    "densenet": partial(classifier, "densenet121"),
    "espcn": espcn,
    "ghostnet": partial(classifier, "ghostnet_100"),
    "inception": partial(classifier, "inception_v3"),
    "llama": llama,
    "mobilenet_v3": partial(classifier, "mobilenetv3_small_100"),
    "mobilevit": partial(classifier, "mobilevit_xxs"),
    "regnet": partial(classifier, "regnety_004"),
    "segformer": segformer,
    "shufflenet": shufflenet,
    "swin": partial(classifier, "swin_tiny_patch4_window7_224"),
    "t5": t5,
    "wav2vec2": wav2vec2,
}


def seed(name: str, tensor: torch.Tensor) -> None:
    """Libraries start scales at 0 or 1 and offsets at 0, which an engine could fold away."""
    if name.endswith(("bias", "running_mean")):
        tensor.normal_(0, 0.1)
    elif tensor.ndim == 1:
        tensor.uniform_(0.5, 1.5)
    else:
        tensor.normal_()


def level(layer: Any, inputs: Any, output: torch.Tensor) -> torch.Tensor:
    """Scales a layer's weights so that its output, on the example, has a mean square of 1."""
    scale = output.square().mean().rsqrt()
    normalized = nn.utils.parametrize.is_parametrized(layer)
    (layer.parametrizations.weight.original0 if normalized else layer.weight).mul_(scale)
    return layer.forward(*inputs)


def build(name: str) -> Traced:
    torch.manual_seed(0)
    traced = DESIGNS[name]()
    for key, tensor in traced.state_dict().items():
        if tensor.is_floating_point():
            seed(key, tensor)
    weighted = [m for m in traced.modules() if isinstance(m, nn.Conv1d | nn.Conv2d | nn.Linear)]
    hooks = [layer.register_forward_hook(level) for layer in weighted]
    traced(*traced.examples)
    for hook in hooks:
        hook.remove()
    return traced
