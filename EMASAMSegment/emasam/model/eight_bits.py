"""Turns the encoder's widest layers to 8-bit arithmetic, in its OpenVINO graph.

The early stages stay as they are, because they gain little and lose most. So does attention itself.
"""

from collections import defaultdict

import numpy as np
import openvino
from numpy.typing import NDArray
from openvino import opset13 as ops
from openvino import passes

_NARROWEST = 384  # channels
_SMOOTHING = 0.6  # how much of a channel's range moves into the weights (SmoothQuant, Xiao et al., 2023)
_HEADROOM = 1.3

Floats = NDArray[np.float32]


def quantise(graph: openvino.Model, pixels: NDArray[np.uint8], has_vnni: bool) -> None:
    """In place, with the ranges that `pixels` bring about. Without VNNI, 8-bit weights would overflow."""
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(graph)
    layers = defaultdict(list)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul" and _is_wide_layer(node):
            layers[node.input_value(0).get_node().get_name()].append(node)
    inputs = [sharing[0].input_value(0) for sharing in layers.values()]
    options = {"INFERENCE_PRECISION_HINT": "f32", "SNIPPETS_MODE": "DISABLE"}
    probe = openvino.Core().compile_model(openvino.Model(inputs, graph.get_parameters()), "CPU", options)
    for sharing, seen in zip(layers.values(), probe(pixels).to_tuple(), strict=True):
        _replace(sharing, seen.reshape(-1, seen.shape[-1]), 127 if has_vnni else 63)
    graph.validate_nodes_and_infer_types()


def _is_wide_layer(product: openvino.Node) -> bool:
    has_weights = product.input_value(1).get_node().get_type_name() == "Constant"
    return has_weights and min(product.get_input_shape(1)) >= _NARROWEST


def _replace(products: list[openvino.Node], seen: Floats, weight_steps: int) -> None:
    """`products` share one input, and each is followed by its bias."""
    weights = [_constant(product) for product in products]
    weights = [w if p.get_transpose_b() else w.T for w, p in zip(weights, products, strict=True)]
    middle, reach = (seen.max(axis=0) + seen.min(axis=0)) / 2, np.ptp(seen, axis=0) / 2 + 1e-4
    scale = reach**_SMOOTHING / (abs(np.concatenate(weights)).max(axis=0) + 1e-6) ** (1 - _SMOOTHING)
    limit, zero = np.float32(_HEADROOM * (reach / scale).max()), np.float32(0)
    unsigned = ops.add(ops.multiply(products[0].input_value(0), 1 / scale), limit - middle / scale)
    rounded = ops.fake_quantize(unsigned, zero, 2 * limit, zero, 2 * limit, 256)
    for product, weight in zip(products, weights, strict=True):
        step = abs(weight * scale).max(axis=1, keepdims=True) / weight_steps + 1e-12
        coarse, span = np.round(weight * scale / step) * step, 127 * step
        (follower,) = product.output(0).get_target_inputs()
        bias = _constant(follower.get_node()) + weight @ middle - limit * coarse.sum(axis=1)
        eight_bit = ops.matmul(rounded, ops.fake_quantize(coarse, -span, span, -span, span, 255), False, True)
        follower.get_node().output(0).replace(ops.add(eight_bit, bias).output(0))


def _constant(node: openvino.Node) -> Floats:
    inputs = (value.get_node() for value in node.input_values())
    return next(each.get_data() for each in inputs if each.get_type_name() == "Constant")
