"""Expected values were computed apart from this project, with 60 digits."""

import json
from decimal import Decimal

import pytest

from helpers import ROOT, attncheck

Y = "1.6129549825179377346369973959952285245451537870558"
LSE = "4.1851824526038125405392782589404434215239107237203"
P = [
    "0.041370696920960146710115313293832",
    "0.11245721367093254041942171066508",
    "0.83095266054395138458931357103595",
    "0.015219428864155928281149405005135",
]
DY_DS = [
    "0.016012322113018119517103320515383",
    "0.38089764524404771794937436162823",
    "-0.50933657351695156974253784582885",
    "0.11242660615988573227606016368524",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("examples")
    assert attncheck("examples", "--out", path).status == 0
    return path


def example(folder, name, identifier):
    cases = json.loads((folder / name).read_text())["cases"]
    return next(case for case in cases if case["id"] == identifier)


def assert_digits(got, expected, places=30):
    for a, b in zip(got, expected, strict=True):
        assert abs(Decimal(a) - Decimal(b)) < Decimal(10) ** -places


def test_splitting_along_the_keys(folder):
    case = example(folder, "boundary_cases.json", "c04")
    assert_digits(case["results"]["y"] + case["results"]["lse"], [Y, LSE], 43)
    assert [split["count"] for split in case["splits"]] == [1, 2, 3, 4]
    for split in case["splits"]:
        assert_digits(split["y"], [Y], 43)

    first, second, third = ([state[x] for x in "mlu"] for state in case["splits"][2]["states"])
    assert_digits(
        first, ["2", "1.3678794411714423215955237701615", "5.7357588823428846431910475403229"]
    )
    assert_digits(
        second, ["4", "1.0183156388887341802937180212732", "1.1648407499986076226434621914592"]
    )
    assert third == ["-inf", "0", "0"]

    assert_digits(case["counter_example"]["y"], ["2.6685327077933735509839114145309"])
    assert case["counter_example"]["rejected"]


def test_its_gradient(folder):
    case = example(folder, "training_checks.json", "t04")
    assert_digits(case["results"]["dy_ds"], DY_DS)
    assert_digits(case["results"]["dy_dv"], P)
    assert len(case["central_differences"]) == 8
    for difference in case["central_differences"]:
        low, high = (0, 1e-25) if difference["precision"] == "50-digit" else (1e-11, 1e-9)
        assert low < difference["error"]["dy_ds"] < high

    wrong = case["counter_example"]
    expected = ["-0.0907332086639", "0.0907332086639", "-0.119565512169", "0.119565512169"]
    assert_digits(wrong["dy_ds"], expected, 12)
    assert abs(wrong["sum_of_dy_ds"]) < 1e-45
    assert wrong["rejected"]


def test_masked_rows(folder):
    results = example(folder, "boundary_cases.json", "c03")["results"]
    assert (results["y"][:3], results["lse"][:2]) == (["0", "0", "2"], ["-inf", "-inf"])


@pytest.mark.parametrize("name", ["boundary_cases.json", "training_checks.json"])
def test_the_recorded_files_are_current(folder, name):
    recorded = ROOT / "results/recorded" / name
    assert (folder / name).read_text() == recorded.read_text(), "run: make record"
