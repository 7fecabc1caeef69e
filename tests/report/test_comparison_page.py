"""A comparison's page, alone and within MLflow."""

import json
import re
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from amber_lib.artifacts.comparison import Comparison
from tests.report.pages import chart, desktop_only, fits_the_screen, show_folder, texts
from tests.support import children, free_port, serving, summary


def test_it_shows_the_winner_and_every_methods_features(page, compared):
    selected = summary(compared)["selected"]
    show_folder(page, compared)
    expect(page.locator("h1")).to_contain_text("With 2 of 12 features, amber wins beyond noise")
    assert texts(page, "#methods td:nth-child(2)") == ["best", "behind, at chance", "behind, at chance"]
    assert {method: texts(page, f"#features-{method} li") for method in selected} == selected
    shared = [str(len({*one} & {*other})) for one in selected.values() for other in selected.values()]
    assert texts(page, "#overlap td") == shared
    assert chart(page, "curves", "chart.data.datasets.map(set => [set.label, set.data.length])") == [
        [method, 4] for method in selected
    ]
    page.fill("#search", "x1")
    assert texts(page, "#columns td")[1].startswith("kept by amber")
    assert fits_the_screen(page)


@pytest.mark.parametrize(
    ("within_noise", "at_chance", "verdicts", "conclusion"),
    [
        (["b"], [], ["tied", "tied", "behind"], "a and b tie"),
        ([], ["a", "b", "c"], ["at chance"] * 3, "no method predicts better than chance"),
        (["b", "c"], ["a"], ["at chance", "tied", "tied"], "there is no winner"),
    ],
)
def test_a_tie_and_chance_have_no_winner(compared, within_noise, at_chance, verdicts, conclusion):
    changed = {"test_score": {"a": 0.6, "b": 0.59, "c": 0.5}, "within_noise": within_noise, "at_chance": at_chance}
    comparison = Comparison.model_validate(summary(compared) | changed)
    assert (comparison.winner, [comparison.verdict(method) for method in "abc"]) == (None, verdicts)
    assert conclusion in comparison.conclusion()


@desktop_only
@pytest.mark.long
def test_the_guides_clicks_lead_to_the_chart_and_the_report_in_mlflow(page, compared, store):
    port, (client, runs) = free_port(), children(store, compared)
    with serving(
        [sys.executable, "-m", "amber_lib", "ui", "--port", str(port), "--experiment", "compared"], Path(), port
    ) as address:
        page.set_default_timeout(60_000)
        page.goto(re.search(r"http://\S+", Path("server.log").read_text())[0])
        page.get_by_role("link", name="t: y (comparison)").click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("curves.png").first.click()
        expect(page.locator("img[src^='blob:'], img[src^='data:image/png']").first).to_be_visible(timeout=60_000)
        page.get_by_text("report.html").first.click()
        frame = page.frame_locator("iframe")
        frame.locator("#curves").press("End")
        expect(frame.locator("#spoken")).to_contain_text(re.compile(f"({'|'.join(runs)}) with 12"))

        experiment = client.get_run(runs["amber"]).info.experiment_id
        query = {
            "runs": list(runs.values()),
            "metric": "test_accuracy",
            "experiments": [experiment],
            "plot_metric_keys": ["test_accuracy"],
        }
        page.goto(
            f"{address}/#/metric?x_axis=step&"
            + "&".join(f"{key}={quote(json.dumps(value))}" for key, value in query.items())
        )
        expect(page.locator(".scatterlayer .trace .js-line").first).to_be_attached(timeout=60_000)
        drawn = page.evaluate("document.querySelector('.js-plotly-plot').data.map(line => line.x)")
        assert drawn.count([1, 2, 5, 12]) >= 3
        page.problems.clear()  # MLflow's own page asks for things that are not here
