"""report.html in headless Chromium, and users' text in it and in junit.xml."""

import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
import torch
from playwright.sync_api import Error, sync_playwright
from safetensors.torch import save_file

from helpers import ROOT, attncheck, skip_for_lack_of
from torch_attention import narrow_inputs, run_pytorch

FIRST = Path(__file__).parent.parent / "released/report-1.json"


@pytest.fixture(scope="module")
def browser():
    """The system's, or else the one that Playwright has downloaded."""
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error as error:
            skip_for_lack_of(f"Chromium: {error.message.splitlines()[0]}")
        yield chromium


@pytest.fixture
def show(browser):
    """Opens a folder's page, which must raise no error and ask for nothing else."""
    page = browser.new_page()
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda r: r.url.endswith("/report.html") or troubles.append(r.url))

    def run(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield run
    page.close()
    assert troubles == []


def test_the_verdict_comes_first_and_cases_can_be_filtered(show, tmp_path):
    outcome = attncheck("report", ROOT / "results/recorded/smoke-emulator", out=tmp_path)
    page = show(tmp_path)
    assert page.inner_text("body").startswith("PASS: fa2")
    assert "did not run on a GPU" in page.inner_text("header")

    page.get_by_text("Show more").click()
    assert page.locator(".case").count() == len(outcome.cases)
    page.get_by_label("verdict").select_option("undecided")
    assert page.locator(".case").count() == outcome.report["summary"]["undecided"]
    page.get_by_label("verdict").select_option("")
    page.get_by_label("family").select_option("causal")
    page.get_by_label("search").fill("BF16 -tl")
    wanted = [
        c["id"] for c in outcome.cases if c["id"].startswith("causal/bf16") and "-tl" in c["id"]
    ]
    assert page.locator(".case .id").all_inner_texts() == wanted != []

    bounded = sum(case["verdict"] == "pass" for case in outcome.cases)
    assert page.locator(".length").first.locator("circle").count() == bounded
    audit = json.loads((ROOT / "results/recorded/audit/audit.json").read_text())
    assert page.locator("#audit tr").count() == 1 + len(audit["rules"])
    assert f"{audit['faults_caught']} of {len(audit['faults'])}" in page.inner_text("#audit")


def test_a_failure_shows_where_it_lies(show, judge, tmp_path):
    tensors = run_pytorch(narrow_inputs(torch.float16, queries=200, keys=50, size=32))
    tensors["o"][1, 128:192, 2] += 1
    replay = judge({name: tensors[name] for name in "qkvo"}).case["replay"]
    page = show(tmp_path / "out")
    assert page.inner_text("h1").startswith("FAIL")
    assert page.inner_text(".case code") == replay
    assert "O, batch 1, head 2" in page.inner_text(".heat")

    def spans(selector):
        script = "all => all.map(e => e.getBBox()).map(b => [b.x, b.x + b.width])"
        return page.eval_on_selector_all(selector, script)

    edges = [x for x, _ in spans(".heat .edge")]
    red = spans(".heat [data-level='7']")
    assert len(edges) == 3
    assert (min(red)[0], max(red)[1]) == pytest.approx((edges[1], edges[2]), abs=0.01)
    assert len(red) == 32 * 32


def test_the_first_format_shows_its_failure_and_its_baseline(show, tmp_path):
    attncheck("report", FIRST, "--baseline", FIRST, out=tmp_path)
    page = show(tmp_path)
    assert page.inner_text("h1").startswith("PASS against the baseline")
    assert "1 known and no worse" in page.inner_text("#baseline")
    assert "64 of 64 elements outside their bound" in page.inner_text(".case")


def test_a_cause_is_shown(show, judge, tmp_path):
    judge(
        run_pytorch(narrow_inputs(torch.float16, queries=70, keys=90, size=64), is_causal=True),
        "--causal",
        "bottom-right",
    )
    assert "Likely cause: " in show(tmp_path / "out").inner_text(".case")


def test_text_from_users_stays_text(show, tmp_path):
    nasty = '</script><img src=x onerror="alert(1)"><!--]]>&amp;{data}\'"'
    text = FIRST.read_text()
    for ordinary in ("fa2", "tail/", "outside their", "attncheck run", "PTX"):
        text = text.replace(ordinary, json.dumps(nasty)[1:-1])
    (tmp_path / "in.json").write_text(text)
    attncheck("report", tmp_path / "in.json", out=tmp_path / "out")
    page = show(tmp_path / "out")
    assert page.inner_text("h1") == f"FAIL: {nasty}"
    assert page.locator("img").count() == 0
    assert ET.parse(tmp_path / "out/junit.xml").find(".//testcase").get("name").startswith(nasty)


def test_bytes_that_xml_cannot_hold_are_replaced(check, tmp_path):
    save_file(
        {n: x.contiguous() for n, x in run_pytorch(narrow_inputs(torch.float16)).items()},
        tmp_path / "a",
    )
    path = (tmp_path / "a").rename(tmp_path / "\x1b\udcff\uffff.safetensors")
    assert check(path).status == 0
    name = ET.parse(tmp_path / "out/junit.xml").find("testsuite").get("name")
    assert name.endswith("/?\ufffd\ufffd.safetensors")
