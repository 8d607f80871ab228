"""Puts the results of a GPU's steps on one page."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

Json = dict[str, Any]
PASSES = ("forward", "backward")
BACKENDS = ("flash", "cudnn")
INSTRUCTIONS = "instructions against emulator"  # the name of that step


def table(headings: list[str], rows: list[list[object]]) -> str:
    lines: list[Sequence[object]] = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def compare(hardware: Json, emulator: Json) -> str:
    """The two differ in the last bits of exp, so their errors need only agree in size."""
    theirs = {case["id"]: case for case in emulator.get("cases", [])}
    pairs = [(case, theirs[case["id"]]) for case in hardware["cases"] if case["id"] in theirs]
    differing = [
        [a["id"], a["verdict"], b["verdict"]] for a, b in pairs if a["verdict"] != b["verdict"]
    ]
    alike = len(pairs) - len(differing)
    text = f"{alike} of {len(hardware['cases'])} cases have the same verdict in both.\n\n"
    if differing:
        text += table(["case", "hardware", "emulator"], differing[:20]) + "\n"

    tensors: dict[str, list[tuple[Json, Json]]] = {}
    for a, b in pairs:
        if a["verdict"] == b["verdict"] == "pass":
            for x, y in zip(a["tensors"], b["tensors"], strict=True):
                tensors.setdefault(x["name"], []).append((x, y))
    rows: list[list[object]] = []
    for name, both in tensors.items():
        ratios = [
            x["rms_ratio"] / y["rms_ratio"] for x, y in both if x["rms_ratio"] and y["rms_ratio"]
        ] or [1]
        same = sum(x["worst"] == y["worst"] for x, y in both)
        rows.append([name, f"{same} of {len(both)}", f"{geometric_mean(ratios):.3f}"])
    return text + table(["tensor", "same worst element", "RMS error, hardware over emulator"], rows)


def timings(bench: Json, pytorch: Json) -> str:
    rows: list[list[object]] = []
    speeds: dict[tuple[str, str], list[float]] = {}
    for case in bench.get("cases", []):
        row: list[object] = [case["id"]]
        for name in PASSES:
            own = case.get(name)
            missing = "-" if case["verdict"] == "pass" else case["verdict"]
            row.append(f"{own['median_ms']:.3f} ({own['tflops']:.0f})" if own else missing)
            for backend in BACKENDS:
                other = pytorch.get("cases", {}).get(case["id"], {}).get(backend, {}).get(name)
                row.append(f"{other['median_ms']:.3f}" if other else "-")
                if own and other:
                    speeds.setdefault((name, backend), []).append(
                        other["median_ms"] / own["median_ms"]
                    )
        rows.append(row)
    headings = ["case"] + [h for name in PASSES for h in (f"{name}, ms (TFLOP/s)", *BACKENDS)]
    text = table(headings, rows) + "\n"
    for (name, backend), ratios in speeds.items():
        mean = geometric_mean(ratios)
        text += f"- {name}: {mean:.2f} times the speed of {backend}, "
        text += f"from {min(ratios):.2f} to {max(ratios):.2f} over {len(ratios)} shapes"
        text += (
            f". The target of 1 is {'met' if mean >= 1 else 'MISSED'}.\n"
            if backend == "flash"
            else ".\n"
        )
    return text if speeds else text + "PyTorch gave no times to compare with; see log.txt.\n"


def summarise(
    statuses: dict[str, int],
    outputs: dict[str, str],
    hardware: Json,
    emulator: Json,
    bench: Json,
    pytorch: Json,
) -> str:
    versions = hardware["versions"] | pytorch.get("versions", {})
    counts = ", ".join(f"{n} {verdict}" for verdict, n in hardware["summary"].items())
    return "\n".join(
        [
            f"# {hardware['subject']} on {hardware['device']['name']}\n",
            ", ".join(f"{name} {version}" for name, version in versions.items()) + "\n",
            table(["step", "exit status"], [list(entry) for entry in statuses.items()]),
            f"## Suite {hardware['suite']}\n\n{hardware['verdict'].upper()}: {counts}\n",
            f"## Hardware against emulator\n\n{compare(hardware, emulator)}",
            f"## Each instruction against the emulator\n\n{outputs[INSTRUCTIONS]}",
            f"## Median times, beside PyTorch's back ends\n\n{timings(bench, pytorch)}",
        ]
    )


def summarise_hopper(hardware: Json, emulator: Json, bench: Json, pytorch: Json) -> str:
    if not hardware.get("cases"):
        return "\n## The Hopper kernel\n\nIt did not run; see log.txt.\n"
    return (
        f"\n## The Hopper kernel\n\n{hardware['verdict'].upper()}. {compare(hardware, emulator)}\n"
        + timings(bench, pytorch)
    )
