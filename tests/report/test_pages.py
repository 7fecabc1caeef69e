"""The report and the MLflow UI in a real browser."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.report.page import ScoredRanking, run_page
from tests.support import amber, children, free_port, noise_table, serving, summary

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None and not os.environ.get("CI"), reason="needs Chromium")


@pytest.fixture
def page():
    """Nothing but files and loopback can be reached. `page.problems` has script errors, dialogs and other requests."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-gpu"])
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(error))
        page.on("dialog", lambda dialog: page.problems.append(dialog.message) or dialog.dismiss())
        page.route(
            lambda url: not url.startswith(("file:", "http://127.0.0.1:")),
            lambda route: page.problems.append(route.request.url) or route.abort(),
        )
        yield page
        browser.close()


def test_a_runs_report(page, finished):
    folder, result = finished[0], summary(finished[0])
    page.goto((folder / "report" / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text(
        f"4 of 7 features predict churn with a test accuracy of {result['test_score']:.4f}"
    )
    assert page.locator("#curve-val-accuracy path").bounding_box()["width"] > 200
    assert page.locator("#curve-test-accuracy use").count() >= 3
    assert page.locator("#kept td.text").all_inner_texts() == result["selected"]
    expect(page.locator("#excluded")).to_contain_text("identifier")
    cells = np.array(page.locator("#confusion td").all_inner_texts(), int).reshape(2, 2)
    assert cells.trace() / cells.sum() == pytest.approx(result["test_score"])
    assert page.locator("svg image").count() == 2
    page.fill("#search", "COUNTRY")
    assert page.locator("#dropped td").all_inner_texts()[:3] == ["7", "country", "constant"]
    assert not page.problems


def test_names_stay_text_in_a_regression_report(page):
    names = {"x0": "<script>alert(1)</script>", "x1": "</script><img src=x onerror=alert(2)>", "y": r"$\frac$ <b>"}
    frame = noise_table().assign(y=lambda frame: frame.x0 + 0.3 * frame.x2)
    frame.assign(x1=frame.x0 + 0.3 * frame.x1).rename(columns=names).to_parquet("t.parquet")
    amber("run t.parquet --keep 2 --counts 2 --out run --target", names["y"])
    page.goto(Path("run/report/report.html").resolve().as_uri())
    expect(page.locator("h1")).to_contain_text(f"predict {names['y']} with a test R²")
    expect(page.get_by_text(f"predicted {names['y']}")).to_be_visible()
    page.fill("#search", "onerror")
    assert page.locator("#dropped td").all_inner_texts()[1:] == [names["x1"], "redundant", names["x0"]]
    assert not page.problems


def test_a_report_on_20000_features_stays_small_and_searchable(page, finished):
    folder, names = RunFolder(finished[0]), [f"gene {i}" for i in range(19_993)]
    metadata, ranking = folder.dataset.metadata, folder.ranking.read_table()
    more = ranking.iloc[[-1] * len(names)].assign(feature=names, rank=range(8, 20_001))
    curve = folder.report.read_curve().reindex(range(1, 20_001))
    curve.update(curve.filter(regex="^val_").ffill())
    test = folder.dataset.read_test_rows()
    scored = ScoredRanking(metadata, pd.concat([ranking, more], ignore_index=True), 4, test, np.eye(2)[test.y])
    html = run_page(scored, folder.dataset.settings, curve, folder.report.scores, folder.ranking.choice)
    Path("wide.html").write_text(html, "utf-8")
    assert Path("wide.html").stat().st_size < 2.5e6
    page.goto(Path("wide.html").resolve().as_uri())
    assert page.locator("tr").count() < 300
    page.fill("#search", "gene 19992")
    assert page.locator("#dropped td").first.inner_text() == "20000"


def test_a_comparisons_report(page, compared):
    page.goto((compared / "report" / "report.html").as_uri())
    expect(page.locator("h1")).to_contain_text("With 2 of 12 features, amber scores highest")
    assert [page.locator(f"#curve-{method} use").count() for method in ("amber", "fisher", "pca")] == [4, 4, 4]
    assert not page.problems


def test_mlflow_draws_the_childrens_curves_and_shows_the_report(page, compared, store):
    port, (client, runs) = free_port(), children(store, compared)
    parent = client.get_run(summary(compared)["mlflow_run_id"]).info
    with serving(
        [sys.executable, "-m", "amber_lib", "ui", "--port", str(port), "--experiment", "compared"], Path(), port
    ) as address:
        page.goto(re.search(r"http://\S+", Path("server.log").read_text())[0])
        expect(page.get_by_text("t comparison").first).to_be_visible(timeout=60_000)
        query = {
            "runs": list(runs.values()),
            "metric": "test_accuracy",
            "experiments": [parent.experiment_id],
            "plot_metric_keys": ["test_accuracy"],
            "x_axis": "step",
        }
        page.goto(
            f"{address}/#/metric?"
            + "&".join(
                f"{key}={quote(value if key == 'x_axis' else json.dumps(value))}" for key, value in query.items()
            )
        )
        expect(page.locator(".scatterlayer .trace .js-line").first).to_be_attached(timeout=60_000)
        drawn = page.evaluate("document.querySelector('.js-plotly-plot').data.map(line => line.x)")
        assert drawn.count([1, 2, 5, 12]) >= 3
        assert all(page.get_by_text(method, exact=True).count() for method in runs)
        page.goto(f"{address}/#/experiments/{parent.experiment_id}/runs/{parent.run_id}/artifacts/report.html")
        expect(page.frame_locator("iframe").locator("#curve-amber")).to_be_visible(timeout=60_000)
