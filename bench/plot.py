"""Draws ratios by message size as an SVG picture, on logarithmic axes."""

import math
from collections.abc import Iterator, Mapping

# By name and then by size.
Curves = Mapping[str, Mapping[int, float]]

WIDTH, HEIGHT, LEFT, TOP, GAP, BELOW = 400, 260, 50, 56, 60, 70
RATIOS = (0.25, 0.5, 1, 2)
LOWEST, HIGHEST = 0.2, 2.5
# Told apart without colour too.
STYLES = (("#0072b2", "none"), ("#0072b2", "4 3"), ("#d55e00", "none"), ("#d55e00", "4 3"))


def size_text(size: int) -> str:
    for unit, factor in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= factor:
            return f"{size / factor:g} {unit}"
    return f"{size} B"


def _y(ratio: float) -> float:
    share = math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST) / math.log(HIGHEST / LOWEST)
    return TOP + HEIGHT * (1 - share)


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def _line(points: list[tuple[float, float]], colour: str, dashes: str = "none") -> str:
    path = " ".join(f"{x:.0f},{y:.0f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}"/>'


def _panel(title: str, curves: Curves, left: float) -> Iterator[str]:
    sizes = list(next(iter(curves.values())))
    x = {size: left + WIDTH * index / max(len(sizes) - 1, 1) for index, size in enumerate(sizes)}
    yield _text(left + WIDTH / 2, TOP - 10, title.replace("-", " ").capitalize())
    for ratio in RATIOS:
        yield _line(
            [(left, _y(ratio)), (left + WIDTH, _y(ratio))], "#000" if ratio == 1 else "#ddd"
        )
        yield _text(left - 6, _y(ratio) + 4, f"{ratio:g}", "end")
    for size in sizes[::4]:
        yield _line([(x[size], TOP), (x[size], TOP + HEIGHT)], "#ddd")
        yield _text(x[size], TOP + HEIGHT + 16, size_text(size))
    for curve, style in zip(curves.values(), STYLES):
        yield _line([(x[size], _y(ratio)) for size, ratio in curve.items()], *style)


def _legend(curves: Curves) -> Iterator[str]:
    y = TOP + HEIGHT + BELOW - 22
    for index, (name, style) in enumerate(zip(curves, STYLES)):
        x = LEFT + 200 * index
        yield _line([(x, y - 4), (x + 28, y - 4)], *style)
        yield _text(x + 34, y, name.replace("-", ", ", 1).replace("-", " "), "start")


def draw(panels: Mapping[str, Curves]) -> str:
    width, height = LEFT + 2 * WIDTH + GAP + 30, TOP + HEIGHT + BELOW
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12" stroke-width="1.5">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(width / 2, 20, "Ripstop's time for a message over the best rival's: lower is better"),
        *_legend(next(iter(panels.values()))),
    ]
    for index, (title, curves) in enumerate(panels.items()):
        parts += _panel(title, curves, LEFT + index * (WIDTH + GAP))
    return "\n".join([*parts, "</svg>", ""])
