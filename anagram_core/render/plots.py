"""Pictures about the pictures: attention as heat maps, and loss curves."""

import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

_HEAT = [(0.0, 0.0, 0.05), (0.3, 0.05, 0.45), (0.75, 0.2, 0.3), (1.0, 0.6, 0.05), (1.0, 1.0, 0.7)]
_STEP_COLOURS = ["#1f6fb2", "#d9600f", "#2a8a4a", "#a23b9c"]
_PANEL_WIDTH, _PANEL_HEIGHT, _LEFT, _MARGIN = 420, 300, 90, 40


def normalized(maps: Tensor) -> Tensor:
    """Scale each (..., height, width) map to fill [0, 1]."""
    raised = maps - maps.amin((-2, -1), keepdim=True)
    return raised / raised.amax((-2, -1), keepdim=True).clamp(min=1e-12)


def heat_map(values: Tensor) -> Tensor:
    """Colour values in [0, 1] from black through red to pale yellow: (...) to (..., 3)."""
    colours = values.new_tensor(_HEAT)
    position = values * (len(colours) - 1)
    below = position.long().clamp(max=len(colours) - 2)
    return torch.lerp(colours[below], colours[below + 1], (position - below)[..., None])


def loss_plot(losses: dict[int, Tensor]) -> Image.Image:
    """Draw one picture's (iterations, 2) losses by step: structure left, semantic right."""
    image = Image.new("RGB", (2 * _PANEL_WIDTH, _PANEL_HEIGHT), "white")
    draw = ImageDraw.Draw(image)
    draw.font = ImageFont.load_default(13)
    if not losses:
        centre = (_PANEL_WIDTH, _PANEL_HEIGHT / 2)
        draw.text(centre, "No step was optimized.", "black", anchor="mm")
        return image
    for panel, name in enumerate(["structure", "semantic"]):
        curves = {step: values[:, panel].tolist() for step, values in losses.items()}
        _draw_panel(draw, panel * _PANEL_WIDTH, f"{name} loss by iteration", curves)
    return image


def _draw_panel(
    draw: ImageDraw.ImageDraw, offset: int, title: str, curves: dict[int, list[float]]
) -> None:
    left, right = offset + _LEFT, offset + _PANEL_WIDTH - _MARGIN // 2
    top, bottom = _MARGIN, _PANEL_HEIGHT - _MARGIN
    values = [value for curve in curves.values() for value in curve]
    low, high = min(values), max(values)
    draw.rectangle((left, top, right, bottom), outline="grey")
    draw.text(((left + right) / 2, top / 2), title, "black", anchor="mm")
    draw.text((left - 6, top), f"{high:.5g}", "black", anchor="rm")
    draw.text((left - 6, bottom), f"{low:.5g}", "black", anchor="rm")
    spacing, done = (right - left) / len(values), 0
    for step, curve in curves.items():
        colour = _STEP_COLOURS[step % len(_STEP_COLOURS)]
        heights = [bottom - (bottom - top) * (value - low) / (high - low or 1) for value in curve]
        points = [(left + (done + at + 0.5) * spacing, y) for at, y in enumerate(heights)]
        draw.line(points, colour, width=2)
        for x, y in points:
            draw.ellipse((x - 3, y - 3, x + 3, y + 3), colour)
        middle = left + (done + len(curve) / 2) * spacing
        draw.text((middle, bottom + _MARGIN / 2), f"step {step + 1}", colour, anchor="mm")
        done += len(curve)
