"""Building blocks of all the graphs. Each exports to operators that have CUDA kernels at opset 17."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(layer, nn.LeakyReLU(0.1))


def head(inputs: int, outputs: int, kernel: int = 1) -> nn.Conv2d:
    """A last layer that starts near zero."""
    layer = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)
    nn.init.normal_(layer.weight, std=0.01)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LeakyReLU(0.1))


def quiet(inputs: int, outputs: int) -> nn.Linear:
    """A last dense layer that starts near zero."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=0.01)
    nn.init.zeros_(layer.bias)
    return layer


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(dense(width, width), quiet(width, width))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def shrink(image: Tensor, factor: int) -> Tensor:
    return F.avg_pool2d(image, factor)


def enlarge(image: Tensor, factor: int) -> Tensor:
    return F.interpolate(image, scale_factor=float(factor), mode="bilinear")


def blur(image: Tensor, side: int) -> Tensor:
    """The mean over a square, with the edges repeated."""
    edged = F.pad(image, [side // 2] * 4, mode="replicate")
    if image.is_cuda or torch.onnx.is_in_onnx_export():
        return F.avg_pool2d(edged, side, 1)
    # The same mean: each runtime is several times faster with its own form.
    box = torch.full((image.shape[1], 1, side, side), 1 / side**2, device=image.device)
    return F.conv2d(edged, box, groups=image.shape[1])


def centres(like: Tensor) -> tuple[Tensor, Tensor]:
    """Pixel centres [1, 2, H, W] in grid_sample's units, and one pixel [1, 2, 1, 1] in the same units."""
    zero = torch.zeros_like(like[:1, :1], dtype=torch.float32)
    x = torch.arange(like.shape[3], device=like.device).float()
    y = torch.arange(like.shape[2], device=like.device).float()
    pixel = 2 / (torch.stack([x[-1], y[-1]]) + 1).view(1, 2, 1, 1)
    return (torch.cat([zero + x, zero + y[:, None]], 1) + 0.5) * pixel - 1, pixel


def sample(image: Tensor, at: Tensor) -> Tensor:
    """`image` at the places `at`, with zeros around it."""
    return F.grid_sample(image, at.permute(0, 2, 3, 1), align_corners=False)


def sample_sharply(image: Tensor, at: Tensor) -> Tensor:
    """As the core reads pictures: by cubic interpolation, with the edges repeated."""
    return F.grid_sample(image, at.permute(0, 2, 3, 1), "bicubic", "border", align_corners=False)


def warp(image: Tensor, flow: Tensor) -> Tensor:
    """`image` read at each pixel plus `flow`, which is in pixels of `image`."""
    grid, pixel = centres(image)
    # ONNX Runtime's own edge repetition is four times slower.
    edge = 1 - pixel / 2
    return sample(image, torch.minimum(torch.maximum(grid + flow * pixel, -edge), edge))


def inside(flow: Tensor) -> Tensor:
    """1 where `flow` stays within the picture, falling to 0 half a pixel beyond its edge."""
    grid, pixel = centres(flow)
    x, y = ((1 - (grid + flow * pixel).abs()) / pixel + 0.5).clamp(0, 1).split(1, 1)
    return x * y


def local_contrast(luma: Tensor) -> Tensor:
    """Detail over its local spread, which flicker hardly changes."""
    detail = luma - blur(luma, 5)
    spread = blur(shrink(detail * detail, 2), 5) + 2e-5
    return detail * enlarge(1 / spread.sqrt(), 2)


def gradients(image: Tensor) -> Tensor:
    """Central differences [N, 2, H, W] of one channel."""
    edged = F.pad(image, (1, 1, 1, 1), mode="replicate")
    across = edged[:, :, 1:-1, 2:] - edged[:, :, 1:-1, :-2]
    return 0.5 * torch.cat([across, edged[:, :, 2:, 1:-1] - edged[:, :, :-2, 1:-1]], 1)


def structure_tensor(slopes: Tensor) -> Tensor:
    """The products xx, yy and xy of `gradients`."""
    return torch.cat([slopes * slopes, slopes[:, :1] * slopes[:, 1:]], 1)


def lucas_kanade(moments: Tensor, damping: float) -> Tensor:
    """The shift that best explains a mismatch, from local means of xx, yy, xy, x-mismatch and y-mismatch."""
    xx, yy, xy, xt, yt = moments.split(1, 1)
    xx, yy = xx + damping, yy + damping
    return torch.cat([yy * xt - xy * yt, xx * yt - xy * xt], 1) / (xx * yy - xy * xy)
