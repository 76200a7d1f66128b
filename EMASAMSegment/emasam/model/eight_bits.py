"""Turns a graph's large linear layers to 8-bit arithmetic. Attention itself stays in floating point.

The layers become 1×1 convolutions: without VNNI, OpenVINO's 8-bit convolution is twice as fast as floating
point, and its 8-bit matrix product no faster. The transposes around them cost nothing, because the
convolution keeps its channels last in memory.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import openvino
from numpy.typing import NDArray
from openvino import opset13 as ops
from openvino import passes

_NARROWEST = 192  # channels. The encoder's first stage gains little, and loses most.
_FEWEST_TOKENS = 16
_SMOOTHING = 0.5  # how much of a channel's range moves into the weights (SmoothQuant, Xiao et al., 2023)
_HEADROOM = 1.2
_LEAST_REACH = 0.2  # of the channels' mean, since one that is quiet in the examples may not stay so

Floats = NDArray[np.float32]


class _Seen(NamedTuple):
    """Of each channel of a layer's input."""

    low: Floats
    high: Floats
    mean: Floats


def quantise(graph: openvino.Model, examples: Iterable[Sequence[NDArray[Any]]]) -> None:
    """Change `graph` in place, for the ranges that `examples` of its inputs bring about."""
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(graph)
    by_input = defaultdict(list)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul" and _is_large_layer(node):
            by_input[node.input_value(0).get_node().get_name()].append(node)
    groups = list(by_input.values())
    seen = _observe(graph, [products[0].input_value(0) for products in groups], examples)
    channels_first: dict[str, openvino.Node] = {}
    for products, ranges in zip(groups, seen, strict=True):
        _replace(products, ranges, channels_first)
    graph.validate_nodes_and_infer_types()


def _is_large_layer(product: openvino.Node) -> bool:
    shape = product.get_input_partial_shape(0)
    return (
        product.input_value(1).get_node().get_type_name() == "Constant"
        and min(product.get_input_shape(1)) >= _NARROWEST
        and not product.get_transpose_a()
        and shape.is_static
        and np.prod(list(shape.to_shape())[:-1]) >= _FEWEST_TOKENS
    )


def _observe(
    graph: openvino.Model, inputs: list[openvino.Output], examples: Iterable[Sequence[NDArray[Any]]]
) -> list[_Seen]:
    summaries = []
    for value in inputs:
        rows = ops.reshape(value, [-1, value.get_shape()[-1]], False)
        summary = [reduce(rows, [0], True) for reduce in (ops.reduce_min, ops.reduce_max, ops.reduce_mean)]
        summaries.append(ops.concat(summary, 0).output(0))
    options = {"INFERENCE_PRECISION_HINT": "f32", "SNIPPETS_MODE": "DISABLE"}
    probe = openvino.Core().compile_model(openvino.Model(summaries, graph.get_parameters()), "CPU", options)
    runs = [probe(list(example)).to_tuple() for example in examples]
    layers = (np.stack(layer, axis=1) for layer in zip(*runs, strict=True))
    return [_Seen(low.min(axis=0), high.max(axis=0), mean.mean(axis=0)) for low, high, mean in layers]


def _replace(products: list[openvino.Node], seen: _Seen, channels_first: dict[str, openvino.Node]) -> None:
    """`products` share one input. `channels_first` has earlier layers' results before transposing."""
    weights = [_constant(p) if p.get_transpose_b() else _constant(p).T for p in products]
    reach = _HEADROOM * np.maximum(seen.high - seen.low, _LEAST_REACH * (seen.high - seen.low).mean())
    scale = reach**_SMOOTHING / (abs(np.concatenate(weights)).max(axis=0) + 1e-6) ** (1 - _SMOOTHING)
    span = scale * (reach / scale).max()
    low, step = (seen.high + seen.low - span) / 2, span / 255
    codes = _codes(products[0].input_value(0).get_node(), low, step, channels_first)
    for product, weight in zip(products, weights, strict=True):
        last, bias = _with_bias(product)
        unit = _weight_unit(weight * step)
        whole = np.round(weight * step / unit).astype(np.int8)
        # The mean input gives just what it did, so the weights' rounding adds no offset.
        bias = bias + weight @ seen.mean - (whole * unit) @ ((seen.mean - low) / step)
        kernel = ops.multiply(ops.convert(ops.constant(whole[..., None]), np.float32), unit[..., None])
        result = ops.add(ops.convolution(codes, kernel, [1], [0], [0], [1]), bias[None, :, None])
        restored = ops.reshape(ops.transpose(result, [0, 2, 1]), list(last.get_output_shape(0)), False)
        last.output(0).replace(restored.output(0))
        channels_first[restored.get_name()] = result


def _codes(
    source: openvino.Node, low: Floats, step: Floats, earlier: dict[str, openvino.Node]
) -> openvino.Node:
    """`source` as (1, channels, tokens) of whole numbers from 0 to 255, which count `step`s from `low`."""
    byte = np.float32(0), np.float32(255)
    is_activation = source.get_type_name() in ("Gelu", "Relu")
    if is_activation and (result := earlier.get(source.input_value(0).get_node().get_name())) is not None:
        # With no transpose between them, the activation and the rounding run as part of the convolution.
        source.input(0).replace_source_output(result.output(0))
        source.validate_and_infer_types()
        return ops.fake_quantize(source, low[None, :, None], (low + 255 * step)[None, :, None], *byte, 256)
    codes = ops.fake_quantize(ops.add(ops.multiply(source, 1 / step), -low / step), *byte, *byte, 256)
    return ops.transpose(ops.reshape(codes, [1, -1, len(low)], False), [0, 2, 1])


def _weight_unit(weights: Floats) -> Floats:
    """Each row's finest step. Without VNNI, the products of two neighbouring channels must fit in 16 bits."""
    pairs = weights.reshape(len(weights), -1, 2)
    largest = np.maximum(abs(pairs.sum(axis=2)), abs(pairs).max(axis=2)).max(axis=1, keepdims=True)
    return np.asarray(largest / 127 + 1e-20, np.float32)


def _with_bias(product: openvino.Node) -> tuple[openvino.Node, Floats]:
    """A linear layer's last node, and its bias. Every one of SAM 2's has a bias."""
    (follower,) = product.output(0).get_target_inputs()
    return follower.get_node(), _constant(follower.get_node()).ravel()


def _constant(node: openvino.Node) -> Floats:
    inputs = (value.get_node() for value in node.input_values())
    return next(each.get_data() for each in inputs if each.get_type_name() == "Constant")
