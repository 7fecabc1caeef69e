"""What a run's page says, its search, and how it reads on each medium."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import precision_score, recall_score

from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.selection.evidence.records import Effect, Point, StandIns, Swap, Swaps
from tests.report.pages import chart, desktop_only, fits_the_screen, made_up_page, show, show_folder, texts
from tests.support import ROOT, amber, noise_table, simple_table, summary


def test_a_runs_page_shows_its_records(page, finished):
    folder, result = RunFolder(finished[0]), summary(finished[0])
    show_folder(page, folder.path)
    expect(page.locator("h1")).to_contain_text(
        re.compile("4 of 7 features predict churn\\s+(as well as all|with .* within noise)")
    )
    assert texts(page, "#selected li") == texts(page, "#kept .name") == result["selected"]
    loss = result["test_score"] - result["test_score_all_features"]
    confirmed = f"{len(result['confirmed'])} of 4"
    assert texts(page, "#answer .value") == [f"{result['test_score']:.4f}", f"{loss:+z.4f}", confirmed]
    assert texts(page, "#kept [data-label=stability]") == [
        f"{x:.0%}" for x in folder.ranking.read_table().stability[:4]
    ]
    expect(page.locator("#effects > div", has_text="tenure")).to_contain_text("The probability of “Yes” rises with it.")
    expect(page.locator("#effects > div", has_text="plan")).to_contain_text("is highest for “plus”")
    cells = np.array(texts(page, "#confusion td"), int).reshape(2, 2)
    assert cells.trace() / cells.sum() == pytest.approx(result["test_score"])
    assert fits_the_screen(page)


def test_the_first_screen_has_the_loss_a_leak_and_what_was_forced(page):
    table = simple_table()
    show(page, made_up_page(table.assign(outcome=table.y), loss=0.05, always_keep=["x5"])[0])
    expect(page.locator("h1")).to_contain_text("with a loss of 0.0500 in accuracy, which is beyond noise")
    assert texts(page, ".leak") == ["Left out as a leak (a copy of the target): outcome."]
    for selector in ("#selected", "#answer", ".leak"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)
    assert texts(page, "#selected li") == texts(page, "#list li") == ["x5 forced", "x0"]
    assert texts(page, "#kept td:first-child") == ["forced", "2"]


def test_weighted_scores_say_so_and_agree_with_the_matrix_and_the_thresholds(page):
    table = noise_table(2000)
    html, scored, scores = made_up_page(table.assign(y=table.x0 > 1.4, w=np.exp(table.x0)), weight_column="w")
    show(page, html)
    expect(page.locator("#answer")).to_contain_text("Test weighted accuracy")
    cells = np.array([text.rstrip("%") for text in texts(page, "#confusion td")], float).reshape(2, 2)
    assert cells.trace() / 100 == pytest.approx(scores.selected["accuracy"], abs=2e-4)

    test, flagged = scored.test, scored.outputs.argmax(-1)
    wanted = [f"{score(test.y, flagged, sample_weight=test.weight):.0%}" for score in (precision_score, recall_score)]
    assert texts(page, "#thresholds-0 tr:has(td:text-is('0.5')) td")[2:] == wanted
    calibration = chart(page, "calibration-0", "chart.data.datasets[0].data.map(point => point.y)")
    assert (len(calibration), calibration[0]) == (10, 0)
    assert calibration[-1] > 0.7


@desktop_only
def test_the_diagonal_stays_the_accuracy_when_classes_are_pooled(page):
    table = noise_table(2000)
    html, _, scores = made_up_page(table.assign(y=[f"c{i % 30:02}" for i in range(2000)]))
    show(page, html)
    cells = np.array(texts(page, "#confusion td"), int).reshape(21, 22)
    assert cells[:, -1].sum() > 0
    assert cells.trace() / cells.sum() == pytest.approx(scores.selected["accuracy"])


def test_names_stay_text_in_the_evidence_of_a_regression(page):
    first, other, target = "<script>alert(1)</script>", "</script><img src=x onerror=alert(2)>", "<b>" + "y" * 80
    table = (
        noise_table()
        .assign(y=lambda frame: frame.x0 + frame.x1)
        .rename(columns={"x0": first, "x2": other, "y": target})
    )
    swaps = Swaps(metric="r2", features={first: StandIns(without=0.3, swaps=[Swap(feature=other, loss=0.01)])})
    points = [Point(value=other, prediction=-2, share=0.5), Point(value=None, prediction=-3, share=0.5)]
    effect = Effect(feature=first, column=first, kind="levels", label=None, direction="varies", points=points)
    show(page, made_up_page(table, target=target, swaps=swaps, effects=[effect])[0])
    expect(page.locator("h1")).to_contain_text(target)
    assert texts(page, "#kept [data-label=stand-ins]")[0] == f"{other} (0.0100)"
    expect(page.locator("#effects")).to_contain_text(f"{target} is highest for “{other}”")
    page.fill("#search", "onerror")
    assert texts(page, "#columns td") == [other, f"rank 3, dropped: redundant with {first}"]
    assert chart(page, "residuals", "chart.data.datasets[0].data.length") == 80
    assert fits_the_screen(page)


def test_search_finds_every_column_with_the_exact_name_first(page):
    table = simple_table().assign(customer=[f"C-{i}" for i in range(400)])
    more = [*(f"f4{i}" for i in range(300)), "af4", "f4"]
    show(page, made_up_page(table, more=more, feature_groups={"pair": ["x4", "x5"]})[0])
    for typed, name, fate in [
        ("F4", "f4", "rank 307, dropped"),
        ("x0", "x0", "rank 1, kept"),
        ("x5", "x5", "in pair: rank 5"),
        ("cust", "customer", "left out: identifier"),
        ("identifier", "customer", "left out"),
    ]:
        page.fill("#search", typed)
        found = texts(page, "#columns td")
        assert (found[0], found[1][: len(fate)]) == (name, fate)


def test_it_reads_on_a_small_screen_in_the_dark_and_in_print(page):
    def brightness(colour):
        return page.evaluate("colour => Chart.helpers.color(colour).rgb.g", colour.strip())

    def page_and_chart_text():
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return brightness(background), brightness(chart(page, "curve", "chart.legend.legendItems[0].fontColor"))

    show(page, made_up_page(simple_table().rename(columns={"x0": "MonthlyChargesLastYear"}))[0])
    assert page.locator("#kept .name").first.bounding_box()["height"] < 35
    assert chart(page, "curve", "chart.options.font.size * chart.canvas.clientWidth / chart.width") >= 12
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("Chart.getChart('curve').legend.legendItems[0].fontColor.includes('#e6')")
    background, text = page_and_chart_text()
    assert text - background > 150
    assert fits_the_screen(page)
    page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    page.wait_for_function("!Chart.getChart('curve').legend.legendItems[0].fontColor.includes('#e6')")
    background, text = page_and_chart_text()
    assert background - text > 150
    expect(page.locator("#slider")).to_be_hidden()
    expect(page.locator("#curve")).to_be_visible()
    assert fits_the_screen(page)


def test_with_50000_features_it_stays_small_and_draws_little(page):
    show(page, made_up_page(simple_table(), more=[f"expression of gene ENSG{i:011}" for i in range(49_994)])[0])
    assert Path("page.html").stat().st_size < 5e6
    page.fill("#count", "49999")
    page.fill("#search", "gene")
    assert texts(page, "#found") == ["The first 50 of 49,994."]
    assert texts(page, "#list li")[-1] == "and 49,939 more"
    assert page.locator("*").count() < 1000
    assert chart(page, "curve", "chart.data.datasets[1].data.length") < 200


@desktop_only
@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_earlier_releases_run_gets_the_page(page, name):
    run = ROOT / "tests" / "stored" / name / "run"
    inputs = [
        word for step in ("dataset", "ranking", "model") for word in (f"--{step}", shutil.copytree(run / step, step))
    ]
    amber("step evaluate --out report", *inputs)
    show_folder(page, ".")
    page.fill("#count", "1")
    assert texts(page, "#list li") == [pd.read_parquet("ranking/ranking.parquet").feature[0]]
    expect(page.get_by_text("These features were not tested one by one.")).to_be_visible()
    assert "--always-keep=" in texts(page, "#command")[0]  # this release would rank anew
