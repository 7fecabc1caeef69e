"""Choosing a count on the page, and taking its list and its command away."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from amber_lib.report.counts import validation_margins
from tests.report.pages import chart, desktop_only, made_up_page, show, show_folder, show_in_frame, texts
from tests.support import amber, noise_table, simple_table, summary

HOSTILE = ["=1+1", "</script><img src=x onerror=alert(1)>", 'it\'s "$(id)", too', "-x\ty"]


def hostile_table():
    return simple_table().rename(columns=dict(zip(["x0", "x1", "x2", "x3"], HOSTILE, strict=True)))


def run_the_command(page, out):
    """The features that the page's command selects."""
    program, *words = shlex.split(page.locator("#command").text_content())
    assert program == "amber"
    amber("", *words, "--counts", 1000, "--out", out)
    return summary(out)["selected"]


def test_the_scores_the_list_and_the_curve_follow_the_count(page):
    show(page, made_up_page(simple_table())[0])
    before = page.locator("#curve").screenshot()
    page.locator("#slider").press("ArrowRight")
    assert texts(page, "#list li") == ["x0", "x1", "x2"]
    assert texts(page, "#on-validation dd") == ["0.8000", "95%: 0.7804 to 0.8196", "-0.0500 against all"]
    expect(page.locator("#on-test")).to_contain_text("not tested")
    assert texts(page, "#command") == ["amber run --from RUN --keep 3"]
    assert page.locator("#curve").screenshot() != before
    expect(page.get_by_text("if you choose by their scores, those are spoiled")).to_be_visible()

    for key in ("Home", "Enter"):
        page.locator("#curve").press(key)
    assert texts(page, "#spoken") == ["1 feature, validation: 0.6000, 95%: 0.5804 to 0.6196"]
    assert texts(page, "#list li") == ["x0"]
    point = chart(page, "curve", "chart.getDatasetMeta(1).data[3].getCenterPoint()")
    page.locator("#curve").click(position=point)
    expect(page.locator("#count")).to_have_value("4")
    assert chart(page, "curve", "chart.tooltip.body[0].lines")[:2] == ["4 features", "validation: 0.8250"]
    page.click("#reset")
    expect(page.locator("#on-test")).to_contain_text("within noise")


def test_a_budget_buys_from_the_top(page):
    show(page, made_up_page(simple_table(), prices=[0.1, 0.2, 5, 0, 1, 1])[0])
    for budget, title in [("0.3", "2 features, costing 0.3"), ("6", "4 features, costing 5.3")]:
        page.fill("#budget", budget)
        assert texts(page, "#list-title") == [title]
    page.fill("#budget", "0.05")
    expect(page.locator("#list-title")).to_contain_text("over that budget")
    assert chart(page, "curve-cost", "chart.data.datasets[1].data.map(point => point.x)")[:3] == [0.1, 0.3, 5.3]


def test_an_image_and_a_signal_follow_the_count(page):
    show(page, made_up_page(simple_table(columns=64), input_shape=[8, 8])[0])
    page.fill("#count", "11")
    pixels = page.evaluate("[...document.querySelector('.image').getContext('2d').getImageData(0, 0, 8, 8).data]")
    assert np.flatnonzero(np.array(pixels[::4]) > pixels[2::4]).tolist() == list(range(11))

    show(page, made_up_page(simple_table(columns=20), input_shape=[2, 10])[0])
    page.fill("#count", "12")
    marks = "Chart.getChart(document.querySelector('#picture canvas')).data.datasets.map(set => set.data.length)"
    assert page.evaluate(marks)[:2] == [10, 2]


def test_names_stay_text_in_the_list_the_clipboard_the_csv_and_the_command(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    show(page, made_up_page(hostile_table(), 4, method="rfs")[0])
    assert page.locator("#list li").all_text_contents() == HOSTILE
    page.click("#copy")
    expect(page.locator("#status")).to_contain_text("Copied. A name that a spreadsheet would run has an apostrophe")
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == ["'=1+1", *HOSTILE[1:3], "'-x y"]
    with page.expect_download() as download:
        page.click("#save")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert [row["feature"] for row in csv.DictReader(file)] == ["'=1+1", *HOSTILE[1:3], "'-x\ty"]
    page.fill("#folder", "my run's")
    words = shlex.split(page.locator("#command").text_content())
    assert words[2:] == ["--from", "my run's", "--keep", "4", *(f"--always-keep={name}" for name in HOSTILE)]


def test_in_a_viewers_sandbox_the_list_is_offered_as_text_and_without_scripts_as_tables(page):
    html = made_up_page(simple_table())[0]
    frame = show_in_frame(page, html, "allow-scripts")
    frame.locator("#count").fill("3")
    frame.locator("#copy").click()
    expect(frame.locator("#by-hand")).to_have_value("x0\nx1\nx2\n")
    frame.locator("#save").click()
    expect(frame.locator("#by-hand")).to_have_value('rank,feature,forced\n1,"x0",false\n2,"x1",false\n3,"x2",false\n')

    frame = show_in_frame(page, html, "")
    expect(frame.get_by_text("0.8000 ± 0.0196")).to_be_visible()
    expect(frame.get_by_text("rank 3, dropped")).to_be_visible()
    expect(frame.locator("#slider")).to_be_hidden()


@desktop_only
def test_the_command_gives_the_list(page, finished, monkeypatch, tmp_path):
    monkeypatch.chdir(finished[1].parent)
    show_folder(page, finished[0])
    page.fill("#count", "2")
    assert run_the_command(page, tmp_path / "two") == texts(page, "#list li") == summary(finished[0])["selected"][:2]


@desktop_only
@pytest.mark.slow
def test_the_command_gives_the_list_beyond_a_runs_budget(page):
    hostile_table().to_parquet("t.parquet")
    Path("costs.yaml").write_text("{'=1+1': 0.1, x4: 0.2, x5: 7}")
    amber("run t.parquet --target y --costs costs.yaml --budget 1 --counts 1000 --out", "a run")
    show_folder(page, "a run")
    page.fill("#count", "5")
    assert set(run_the_command(page, "five")) == set(page.locator("#list li").all_text_contents())


@desktop_only
def test_where_from_alone_cannot_work_the_page_says_what_does(page):
    for settings, wanted in [
        ({"stop_after": 3}, "--from RUN --keep 2 --always-keep=x0 --always-keep=x1"),
        ({"final_model": "mine:build"}, "amber run --from RUN --keep 2 --final-model=mine:build"),
        ({"data": "table"}, 'from_run="RUN", keep=2'),
    ]:
        show(page, made_up_page(simple_table(), page_settings=settings)[0])
        assert texts(page, "#command") == [wanted]


def test_the_margin_of_roc_auc_matches_its_spread_over_fresh_samples():
    y = np.arange(800) < 80
    scores = [roc_auc_score(y, column + y) for column in noise_table(800, 300).T.to_numpy()]
    ranking = pd.DataFrame(
        {"val_roc_auc": [np.mean(scores)], "val_accuracy": 0.9, "standard_error": (0.09 / 800) ** 0.5}
    )
    assert validation_margins(ranking, "roc_auc", np.array([0.9, 0.1]), 1) == pytest.approx(
        1.96 * np.std(scores), rel=0.2
    )


def test_a_perfect_validation_score_keeps_a_margin():
    ranking = pd.DataFrame({"val_accuracy": [0.5, 1.0], "standard_error": [0.05, 0.0]})  # as of 100 rows
    assert validation_margins(ranking, "accuracy", np.array([0.5, 0.5]), 1) == pytest.approx([0.098, 0.03])
