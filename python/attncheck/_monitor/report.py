"""What monitor() found: a row for each layer."""

from dataclasses import dataclass, field
from pathlib import Path

from attncheck._report import Report, Verdict

SEVERITY: list[Verdict] = ["pass", "undecided", "fail"]


def worst_error(report: Report) -> tuple[float, str]:
    """The largest error of a call as a share of its bound, and the tensor that has it."""
    tensors = report.cases[0].data["tensors"]
    return max(((float(t["worst_ratio"]), t["name"]) for t in tensors), default=(0.0, ""))


@dataclass
class Layer:
    name: str
    verdict: Verdict = "pass"
    forward_calls: int = 0  # that were judged
    backward_calls: int = 0
    worst_error: float = 0.0  # as a share of its bound
    worst_tensor: str = ""
    profile: str = ""
    detail: str = ""  # the first reason for its verdict, unless that is a pass

    def conclude(self, verdict: Verdict, detail: str) -> None:
        if SEVERITY.index(verdict) > SEVERITY.index(self.verdict):
            self.verdict, self.detail = verdict, detail


@dataclass
class MonitorReport:
    """True only if attention calls were seen, and every one of them passed."""

    layers: list[Layer] = field(default_factory=list)  # in the order of their first calls
    worst_file: Path | None = None
    worst_command: str = ""  # that judges that file again
    sampled_calls: int = 0
    padded_calls: int = 0  # whose dK and dV had no bound

    def layer(self, name: str) -> Layer:
        """Adds it if it is new."""
        if all(layer.name != name for layer in self.layers):
            self.layers.append(Layer(name))
        return next(layer for layer in self.layers if layer.name == name)

    @property
    def verdict(self) -> Verdict:
        verdicts = (layer.verdict for layer in self.layers)
        return max(verdicts, key=SEVERITY.index, default="undecided")

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def failures(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.verdict == "fail"]

    def __bool__(self) -> bool:
        return self.passed

    def _table(self) -> list[str]:
        width = max(len("layer"), *(len(layer.name) for layer in self.layers))
        lines = [f"{'layer':<{width}}  verdict    forward  backward  profile  worst error/bound"]
        for x in self.layers:
            error = f"{x.worst_error:.3g} in {x.worst_tensor}" if x.worst_tensor else ""
            calls = f"{x.forward_calls:>7}  {x.backward_calls:>8}"
            lines.append(f"{x.name:<{width}}  {x.verdict:<9}  {calls}  {x.profile:<7}  {error}")
            lines += [f"  {x.detail}"] if x.detail else []
        return [line.rstrip() for line in lines]

    def __str__(self) -> str:
        if not self.layers:
            return "UNDECIDED: no attention call was seen"
        counts = (f"{sum(x.verdict == v for x in self.layers)} {v}" for v in SEVERITY)
        lines = [*self._table(), "", f"{self.verdict.upper()}: of the layers, {', '.join(counts)}"]
        if not any(layer.backward_calls for layer in self.layers):
            lines.append("  No backward pass was judged.")
        if self.sampled_calls:
            lines.append(
                f"  In {self.sampled_calls} long calls only a sample of the rows was judged, and "
                "dK and dV were not."
            )
        if self.padded_calls:
            lines.append(
                f"  In {self.padded_calls} calls dK and dV had no bound, as when rows of padding "
                "have a gradient. Only their structure was checked."
            )
        lines += [f"  The worst call: {self.worst_command}"] if self.worst_command else []
        return "\n".join(lines)
