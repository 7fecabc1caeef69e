"""What users' columns and labels hold, and what is made of it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amber_lib import AmberError, AmberSelector
from amber_lib.data.columns.table import parse_table
from amber_lib.settings import Spelling
from tests.support import encoding_of, ingested, noise_table, simple_table

RNG = np.random.default_rng(0)
NAN = np.nan


def parsed(*cells, **spelling):
    table = parse_table(pd.DataFrame({"a": cells}, dtype="str"), Spelling(**spelling))
    return table.columns[0].kind, table.column(0)


def best(x, y, count=1, **settings):
    return AmberSelector(count, **settings).fit(x, y).get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "", " ", "NA", "?", "inf", "-Infinity", "#DIV/0!", "-", None], [1.5] + [NAN] * 9),
        (["1,5", " 2", "1.234,5", "-3,0e2"], [1.5, 2, 1234.5, -300]),
        (["1,234.5", "1,000,000", "7"], [1234.5, 1e6, 7]),
        (["$5", "12 %", "(3)", "4-", "\u22122", "1 000"], [5, 12, -3, -4, -2, 1000]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["TRUE", "false", ""], [1, 0, NAN]),
        (["70.5 kg", "8 KG", "NA"], [70.5, 8, NAN]),
        (["8:30", "23:59:30.5"], [30600, 86370.5]),
        (["1.5", "2,5"], [1.5, 2.5]),
        ([*map(str, range(9)), "<0.1"], [*range(9), NAN]),
    ],
)
def test_a_number_column_stays_a_number(cells, values):
    kind, found = parsed(*cells)
    assert kind == "number"
    np.testing.assert_array_equal(found, values)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (".", ","), (" ", ",")]),
)
@pytest.mark.slow
def test_grouped_digits_in_any_locale(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(dict(zip(",.", marks, strict=True)))) for value in cents]
    np.testing.assert_allclose(parsed(*cells)[1], np.array(cents) / 100)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_date_spellings(form):
    days = pd.to_datetime(["2024-02-01", "2023-11-25", "2024-03-04"])
    kind, seconds = parsed(*days.strftime(form), "")
    assert kind == "date"
    np.testing.assert_array_equal(seconds, [*(day.timestamp() for day in days), NAN])


def test_an_ambiguous_spelling_is_refused_unless_a_setting_or_another_column_decides():
    with pytest.raises(AmberError, match=r"'a' .* '1,234'.*--decimal"):
        parsed("1,234", "987")
    with pytest.raises(AmberError, match=r"'01/02/2024'.*--date-order"):
        parsed("01/02/2024", "03/04/2024")
    with pytest.raises(AmberError, match="mixes day-first"):
        parsed("13/02/2024", "02/13/2024")
    assert parsed("1,234", decimal="comma")[1] == [1.234]
    assert parsed("02/01/1970", date_order="dmy")[1] == [86400]
    assert parse_table(pd.DataFrame({"a": ["1.234"], "b": ["2,5"]}), Spelling()).values.tolist() == [[1234, 2.5]]
    assert parse_table(pd.DataFrame({"a": ["1,234"], "b": ["2.5"]}), Spelling()).values.tolist() == [[1234, 2.5]]


def test_letter_case_is_ignored_except_in_short_codes():
    assert parsed("Yes", "yes ", "NO", "no")[1].tolist() == [1, 1, 0, 0]
    assert len(set(parsed("AA", "Aa", "aa")[1])) == 3
    assert parsed("1", "2", "3+")[0] != "number"


@given(st.lists(st.floats(-1e15, 1e15) | st.sampled_from([NAN, np.inf, 0.0, 1e300]), min_size=4, max_size=40))
def test_inputs_are_finite_and_bounded(values):
    table = parse_table(pd.DataFrame({"a": values}), Spelling())
    encoding = encoding_of(table, np.arange(len(values) // 2))
    x = encoding.source(table)(np.arange(len(values)), np.arange(len(encoding.inputs)))
    assert np.abs(x).max() <= 5


def test_ordinary_columns_become_z_scores_of_the_training_rows():
    frame = simple_table().assign(x0=lambda frame: 50 + 9 * frame.x0, split=["train"] * 300 + ["test"] * 100)
    frame.loc[300:, "x0"] += 9
    dataset, test = ingested(frame, split_column="split")
    train = dataset.train.x(np.arange(6))
    np.testing.assert_allclose([train.mean(0), train.std(0)], [[0] * 6, [1] * 6], atol=1e-4)
    assert test.x(np.array([0])).mean() == pytest.approx(1, abs=0.3)


def test_constant_and_empty_columns_rank_last_with_finite_scores():
    frame = simple_table().assign(flat=0.1, empty=NAN, word="same")
    features = AmberSelector(2).fit(frame.drop(columns="y"), frame.y).features_
    assert set(features.feature[-3:]) == {"flat", "empty", "word"}
    assert set(features.reason[-3:]) == {"constant"}
    assert np.isfinite(features.drop(columns=["q_value", "stability"]).select_dtypes("number")).all().all()


@pytest.mark.parametrize("missing", [NAN, np.inf, "?"])
def test_a_missing_value_that_predicts_the_target_counts(missing):
    x, y = noise_table(), RNG.random(400) < 0.4
    assert best(x.assign(x4=x.x4.astype(object).mask(y & (RNG.random(400) < 0.8), missing)), y) == ["x4"]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda z: z * 1e-12,
        lambda z: z * 1e12,
        lambda z: 1e9 + z * 1e-3,
        lambda z: z.mask(z.index == 7, 1e15),
        lambda z: z > 0,
        lambda z: pd.cut(z, 8, labels=list("abcdefgh")),
        lambda z: pd.Timestamp("2024-01-01", tz="Europe/Lisbon") + pd.to_timedelta(z, "D"),
        lambda z: (pd.Timestamp("2024-01-01") + pd.to_timedelta(z * 100, "D")).dt.date,
        lambda z: pd.to_timedelta(z, "D"),
    ],
    ids=["tiny", "huge", "offset", "outlier", "boolean", "category", "time", "date", "duration"],
)
def test_the_signal_is_found_as_one_feature_in_any_form(disguise):
    x = noise_table()
    y = x.x2 + 0.3 * RNG.normal(size=400) > 0
    selector = AmberSelector(1).fit(x.assign(x2=disguise(x.x2)), y)
    assert selector.get_feature_names_out().tolist() == ["x2"]
    assert len(selector.curve_) == 6
    assert selector.curve_.val_accuracy[0] > 0.8


@pytest.mark.slow
def test_many_levels_are_pooled_and_do_not_blow_up_memory():
    frame = simple_table(300_000, 2).assign(word=[f"w{i}" for i in RNG.permutation(300_000) % 100_000])
    tracemalloc.start()
    dataset, _ = ingested(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(dataset.metadata.encoding.features) == ["x0", "x1", "word"]
    assert len(dataset.metadata.encoding.inputs) <= 2 + 65
    assert peak < 400e6


def test_identifiers_are_left_out_unless_always_kept():
    frame = simple_table().assign(
        row=np.arange(400) + 1,
        shuffled=RNG.permutation(400),
        email=[f"user{i}@example.org" for i in range(400)],
        order_id=RNG.choice(10**9, 400, replace=False),
        salary=RNG.choice(10**6, 400, replace=False),
    )
    excluded = ingested(frame)[0].metadata.excluded
    assert set(excluded) == {"row", "shuffled", "email", "order_id"}
    assert all(reason.startswith("identifier") for reason in excluded.values())
    assert "row" in ingested(frame, always_keep=["row"])[0].metadata.encoding.features


def test_recoded_classes_are_left_out_and_a_strong_predictor_stays():
    frame = simple_table()
    frame = frame.assign(
        word=frame.y.map({0: "stay", 1: "go"}),
        flipped=(5 - frame.y).mask(frame.x3 > 1),
        margin=frame.x0 + frame.x1,
        nearly=frame.y.mask(frame.index % 25 == 0, 1 - frame.y),
    )
    assert ingested(frame)[0].metadata.excluded == dict.fromkeys(["word", "flipped"], "a copy of the target")
    assert "word" in ingested(frame, always_keep=["word"])[0].metadata.encoding.features


def test_a_target_in_other_units_is_left_out_and_a_strong_predictor_stays():
    frame = noise_table(2000).assign(y=lambda frame: 20 + 3 * frame.x0 + 0.02 * frame.x1)
    frame = frame.assign(fahrenheit=(frame.y * 1.8 + 32).round(1), debt=-frame.y * 1e6, log=np.log(frame.y))
    assert set(ingested(frame)[0].metadata.excluded) == {"fahrenheit", "debt", "log"}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Yes", "Yes", "yes ", "No"], ["No", "Yes"]),
        ([7, 1, 2, 1], [1, 2, 7]),
        ([True, False] * 2, [False, True]),
        (["None", "mild"] * 2, ["mild", "None"]),
    ],
)
def test_labels_keep_the_users_spelling(labels, classes):
    dataset, _ = ingested(noise_table().assign(y=labels * 100))
    assert dataset.metadata.target.classes == classes
    assert list(map(type, dataset.metadata.target.classes)) == list(map(type, classes))


def test_rows_without_a_label_are_left_out_and_counted():
    dataset, test = ingested(noise_table().assign(y=["a", "b", "a", "b", "a", "b", "?", None] * 50))
    assert len(dataset.train) + len(dataset.validation) + len(test) == 300
    assert dataset.metadata.notes == ["Rows without a label, left out: 100."]


@pytest.mark.parametrize("labels", [["a", "b", "a", None], [0.5, 1.5, 7.25, None]])
def test_a_weight_column_does_not_hide_the_rows_without_a_label(labels):
    """Of every eight rows, two have no label (one of them no weight either), and one more has a weight of zero."""
    frame = noise_table().assign(y=labels * 100, w=[1, 2, 0, 1, 1, 1, 1, None] * 50)
    dataset, test = ingested(frame, weight_column="w")
    assert len(dataset.train) + len(dataset.validation) + len(test) == 250
    assert dataset.metadata.notes == ["Rows without a label, left out: 100."]


@pytest.mark.parametrize(
    ("y", "given", "task"),
    [
        (np.arange(400) % 7, None, "classification"),
        (np.arange(400) % 7, "regression", "regression"),
        (np.arange(400) % 70, None, "regression"),
        (np.arange(400) % 70, "classification", "classification"),
        (np.arange(400) % 7 / 2, None, "regression"),
    ],
)
def test_task_is_inferred_unless_given(y, given, task):
    assert ingested(noise_table().assign(y=y), task=given)[0].metadata.target.task_name == task


def test_classes_of_one_and_two_rows_work():
    frame = simple_table()
    frame.loc[[3, 50, 90], "y"] = [2, 3, 3]
    assert set(best(frame.drop(columns="y"), frame.y, "auto")) >= {"x0", "x1"}


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (simple_table().assign(y=1), {}, "only one class"),
        (simple_table().assign(y=NAN), {}, "no labels"),
        (simple_table(5).assign(y=[0, 1, 0, 1, 0]), {}, "5 labelled rows"),
        (simple_table()[["y"]], {}, "no usable feature"),
        (simple_table()[["y"]].assign(flat=1), {}, "no usable feature"),
        (simple_table()[["y"]].assign(row=range(400)), {}, "no usable feature.*row number"),
        (simple_table().rename(columns={"y": "Churned"}), {"target": "churn"}, "Did you mean 'Churned'"),
        (simple_table().assign(y=["a", "b"] * 200), {"task": "regression"}, "Regression needs numbers"),
        (simple_table().assign(y=[f"w{i}" for i in range(400)]), {}, "400 classes"),
        (simple_table().assign(tags=[[1]] * 400), {}, "'tags' holds lists"),
        (simple_table().assign(w=-1), {"weight_column": "w"}, "weight of 0 or more"),
    ],
)
def test_refusals(frame, settings, message):
    with pytest.raises(AmberError, match=message):
        ingested(frame, **settings)


def test_two_columns_with_one_name_are_refused():
    with pytest.raises(AmberError, match="More than one column is called 'a'"):
        AmberSelector().fit(noise_table(columns=3).set_axis(list("aba"), axis=1), np.arange(400) % 2)
