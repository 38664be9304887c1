"""Prints results as a Markdown table, and draws them."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

OURS, FASTEST = "nn-mlir", "the fastest"


@dataclass
class Result:
    name: str
    #: Seconds per call, by contender. One that failed is absent.
    seconds: dict[str, float] = field(default_factory=dict)
    #: Further columns, as text.
    details: dict[str, str] = field(default_factory=dict)

    def add_fastest(self, peers: list[str]) -> None:
        if times := [self.seconds[peer] for peer in peers if peer in self.seconds]:
            self.seconds[FASTEST] = min(times)

    def speedup(self, peer: str) -> float | None:
        return self.seconds[peer] / self.seconds[OURS] if peer in self.seconds else None


def _print_cells(cells: list[str]) -> None:
    print(
        f"| {cells[0]:24} | " + " | ".join(f"{cell:>15}" for cell in cells[1:]) + " |", flush=True
    )


def print_header(peers: list[str], first: Result) -> None:
    cells = ["row", f"{OURS}, ms", *peers, *first.details]
    _print_cells(cells)
    print("|---" * len(cells) + "|")


def print_row(peers: list[str], result: Result) -> None:
    cells = [result.name, f"{result.seconds[OURS] * 1e3:.3g}"]
    for peer in peers:
        ratio = result.speedup(peer)
        cells.append(f"{result.seconds[peer] * 1e3:.3g} ({ratio:.2f}x)" if ratio else "failed")
    _print_cells([*cells, *result.details.values()])


def print_means(peers: list[str], results: list[Result]) -> None:
    cells = ["geometric mean", ""]
    for peer in peers:
        ratios = [ratio for result in results if (ratio := result.speedup(peer))]
        rows = "" if len(ratios) == len(results) else f" ({len(ratios)} rows)"
        cells.append(f"{statistics.geometric_mean(ratios):.2f}x{rows}" if ratios else "")
    _print_cells(cells + [""] * len(results[0].details))


def draw(peers: list[str], results: list[Result], path: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 1 + 0.35 * len(results)), layout="constrained")
    names = [result.name for result in results]
    for peer, marker in zip(peers, "osD^v", strict=False):
        ratios = [result.speedup(peer) or float("nan") for result in results]
        axes.plot(ratios, names, marker, label=peer)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("peer's time over nn-mlir's: right of the line, nn-mlir is faster")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})
