"""A device's results in a file, with all that is needed to run the same again elsewhere."""

import json
import lzma
from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from differential import arithmetic, cooperative, fusion, hopper, values
from differential.device import Device
from differential.form import Form

# The driver compiles a module at once, and much of its time is for starting.
BATCH = 100


@dataclass
class Recording:
    device: str
    arch: int
    forms: list[Form]
    operands: list[bytes]
    results: list[bytes | str]


def all_forms() -> list[Form]:
    families = (*arithmetic.FAMILIES, *cooperative.FAMILIES, *hopper.FAMILIES, fusion.programs)
    return [form for family in families for form in family()]


def run(device: Device, forms: list[Form], operands: list[bytes]) -> Recording:
    pairs = list(zip(forms, operands, strict=True))
    results = [x for n in range(0, len(pairs), BATCH) for x in device.run(pairs[n : n + BATCH])]
    return Recording(device.name, device.arch, forms, operands, results)


def record(device: Device) -> Recording:
    forms = [form for form in all_forms() if form.runs_on(device.arch)]
    draw = cache(values.operands)

    def operands_of(form: Form) -> bytes:
        is_fusion = form.name.startswith(fusion.PREFIX)
        return draw(form.operands, fusion.telltale_operands(form.operands[0]) if is_fusion else ())

    return run(device, forms, list(map(operands_of, forms)))


def save(recording: Recording, path: Path) -> None:
    places = {data: n for n, data in enumerate(dict.fromkeys(recording.operands))}
    entries = [
        asdict(form)
        | {"values": places[operands]}
        | ({"refused": result} if isinstance(result, str) else {"got": b64encode(result).decode()})
        for form, operands, result in zip(
            recording.forms, recording.operands, recording.results, strict=True
        )
    ]
    head = {"device": recording.device, "arch": recording.arch}
    content = head | {"values": [b64encode(data).decode() for data in places], "forms": entries}
    path.write_bytes(lzma.compress(json.dumps(content).encode(), preset=1))


def load(path: Path) -> Recording:
    content = json.loads(lzma.decompress(path.read_bytes()))
    entries = content["forms"]
    return Recording(
        content["device"],
        content["arch"],
        [
            Form(
                e["name"],
                e["body"],
                tuple(e["results"]),
                tuple(e["operands"]),
                e["arch"],
                tuple(e["error"]),
            )
            for e in entries
        ],
        [b64decode(content["values"][e["values"]]) for e in entries],
        [b64decode(e["got"]) if "got" in e else e["refused"] for e in entries],
    )
