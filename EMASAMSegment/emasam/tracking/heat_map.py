"""Grad-CAM++ (Chattopadhay et al., 2018): which parts of a frame the lesion's mask rests on."""

import torch
from torch import Tensor

from emasam.model.attention import Recall
from emasam.model.encoder import Features
from emasam.model.network import Model


def grad_cam(model: Model, features: Features, recall: Recall) -> Tensor:
    """A coarse grid from 0 to 1: the mask's logits, explained by memory attention's output."""
    propagator = model.propagator
    with torch.enable_grad(), model.autocast():
        activations = propagator.attention(features.coarse, *recall).float().requires_grad_()
        candidates = propagator.decoder(
            features.fine, features.middle, activations, propagator.sparse, propagator.dense
        )
        score = candidates.most_promising()[0].relu().sum()
        (gradients,) = torch.autograd.grad(score, activations)
    # The method is derived for rectified activations. Signed ones would take its denominator through zero.
    return grad_cam_weighted(activations.detach()[0].relu(), gradients[0])


def grad_cam_weighted(activations: Tensor, gradients: Tensor) -> Tensor:
    """Both are (rows, columns, channels)."""
    denominator = 2 * gradients**2 + activations.sum(dim=(0, 1)) * gradients**3
    alphas = torch.where(denominator != 0, gradients**2 / denominator, 0)
    heat = (activations @ (alphas * gradients.relu()).sum(dim=(0, 1))).relu()
    heat = heat - heat.min()
    return heat / heat.max().clamp(min=torch.finfo(heat.dtype).tiny)
