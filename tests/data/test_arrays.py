"""Arrays and RadioML's pickle as input, and the paper's four experiments in small form."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits

from amber_lib import AmberError, AmberSelector
from amber_lib.data.readers.files import read_table
from amber_lib.settings import Reading
from examples.signals import MODULATIONS, signals
from tests.support import ROOT, amber, ingested, summary


def tensors(rows=200):
    x = np.random.default_rng(0).normal(size=(rows, 2, 3)).astype(np.float32)
    return x, (x[:, 0, 1] + x[:, 1, 1] > 0).astype(int)


def test_every_form_of_an_array_gives_the_tables_dataset():
    x, y = tensors()
    flat = x.reshape(200, 6)
    expected = ingested(pd.DataFrame(flat).add_prefix("x").assign(y=y))[0].train.x(np.arange(6))
    np.savez("a.npz", X=x, y=y[:, None])
    np.savez_compressed("iq.npz", x=x[:, 0] + 1j * x[:, 1], y=y.astype("S"))
    np.save("x.npy", x.astype(">f4"))
    np.save("y.npy", y)
    np.save("both.npy", np.asfortranarray(np.column_stack([flat, y])))
    np.save("named.npy", pd.DataFrame(flat).add_prefix("x").assign(y=y).to_records(index=False))
    forms = {"a.npz": "y", "iq.npz": "y", "x.npy": "y.npy", "both.npy": "c7", "named.npy": "y"}
    for name, target in forms.items():
        dataset, _ = ingested(name, target)
        np.testing.assert_array_equal(dataset.train.x(np.arange(6)), expected)
        assert dataset.metadata.encoding.shape == (None if name in ("both.npy", "named.npy") else [2, 3])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"x": np.zeros((5, 2)), "y": np.zeros(4)}, "one entry per row"), ({"x": np.array([{}, {}])}, "Python objects")],
)
def test_a_bad_archive_is_refused(arrays, message):
    np.savez("a.npz", **arrays)
    with pytest.raises(AmberError, match=message):
        read_table("a.npz", Reading())
    Path("a.npz").write_bytes(Path("a.npz").read_bytes()[:100])
    with pytest.raises(AmberError, match="cut off"):
        read_table("a.npz", Reading())


@pytest.mark.parametrize(("axis", "kept"), [(1, [1, 4]), (-1, [1, 4]), (None, [1, 4])])
def test_the_selector_takes_a_tensor(axis, kept):
    x, y = tensors(400)
    selector = AmberSelector(2 if axis is None else 1, group_axis=axis).fit(x, y)
    np.testing.assert_array_equal(selector.transform(x), x.reshape(400, 6)[:, kept])


def python_2_pickle(content):
    """Written out as Python 2's cPickle wrote the published file: protocol 0, with bytes as `str`."""
    text = "(dp1\n"
    for (name, snr), array in content.items():
        shape = "".join(f"I{size}\n" for size in array.shape)
        cells = "".join(f"\\x{byte:02x}" for byte in array.tobytes())
        text += (
            f"(S'{name}'\nI{snr}\ntcnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n({shape}t"
            f"cnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'{cells}'\ntbs"
        )
    return (text + ".").encode()


@pytest.mark.parametrize("protocol", ["python 2", 0, 2, 5])
def test_radioml_is_read_as_pickle_reads_it(protocol):
    rng = np.random.default_rng(0)
    content = {
        (name, snr): rng.standard_normal((4, 2, 128), np.float32) for name in ("QPSK", "AM-DSB") for snr in (-2, 18)
    }
    written = python_2_pickle(content) if protocol == "python 2" else pickle.dumps(content, protocol)
    assert np.array_equal(pickle.loads(written, encoding="latin1")["QPSK", -2], content["QPSK", -2])
    Path("RML2016.10b.dat").write_bytes(written)
    assert read_table("RML2016.10b.dat", Reading()).shape == (16, 258)
    frame = read_table("RML2016.10b.dat", Reading(snr="18"))
    assert frame.modulation.tolist() == ["AM-DSB"] * 4 + ["QPSK"] * 4
    assert frame["x_1_17"][4:].tolist() == content["QPSK", 18][:, 1, 17].tolist()
    with pytest.raises(AmberError, match=r"no signals at 5 dB\. Choose --snr from -2, 18"):
        read_table("RML2016.10b.dat", Reading(snr="5"))
    Path("cut.pkl").write_bytes(written[:-200])
    with pytest.raises(AmberError, match="cut off"):
        read_table("cut.pkl", Reading())


def test_a_pickle_runs_no_code_and_a_text_table_may_end_in_dat():
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    Path("other.pkl").write_bytes(pickle.dumps({("QPSK", 0): MakesAFolder()}))
    assert "would run posix.mkdir" in amber("run other.pkl --target modulation", status=2).output
    assert not Path("made").exists()
    Path("text.dat").write_text("a,b\n1,2\n")
    assert list(read_table("text.dat", Reading())) == ["a", "b"]


def test_the_synthetic_signals():
    (x, names), (clean, _) = signals(50, snr=10), signals(50, snr=200)
    assert x.shape == (500, 2, 128)
    assert np.array_equal(x, signals(50, snr=10)[0])
    assert sorted(set(names)) == sorted(MODULATIONS)
    assert np.square(clean).sum() / np.square(x - clean).sum() == pytest.approx(10, rel=0.1)
    envelope = np.hypot(clean[:, 0], clean[:, 1])
    assert {name for name in MODULATIONS if envelope[names == name].std() < 1e-3} == {"CPFSK", "GFSK", "WBFM"}


def experiment(name, data, words=""):
    amber(f"run {data} --out run --counts 1000 {words} --config", ROOT / "examples" / f"{name}.yaml")
    return summary("run"), Path("run/report/report.html").read_text("utf-8")


@pytest.mark.long
def test_the_mnist_example():
    digits = load_digits()
    x, y = digits.images.astype(np.uint8), digits.target
    np.savez("mnist.npz", x_test=x[1500:], x_train=x[:1500], y_train=y[:1500], y_test=y[1500:])
    result, page = experiment("mnist", "mnist.npz", "--ranker cnn-small --step 10")
    assert (result["n_features"], result["rows"]["test"]) == (6, 297)
    assert result["test_score"] > 0.6
    assert "on the mean image" in page


@pytest.mark.slow
def test_the_reuters_example():
    words = pd.DataFrame(np.random.default_rng(0).random((600, 20)) < 0.3).add_prefix("w").astype(int)
    words.assign(label=words.w3 + 2 * words.w7, split=["train"] * 500 + ["test"] * 100).to_parquet("reuters.parquet")
    result, _ = experiment("reuters", "reuters.parquet")
    assert (set(result["selected"]), result["test_score"]) == ({"w3", "w7"}, 1)


@pytest.mark.slow
def test_the_cancer_example(caplog):
    load_breast_cancer(as_frame=True).frame.rename(columns={"target": "diagnosis"}).to_csv("cancer.csv", index=False)
    result, _ = experiment("cancer", "cancer.csv", "--counts 1,2,6,12,30")
    assert result["n_features"] == 3
    assert result["test_score"] > 0.9
    assert "retracing" not in caplog.text


@pytest.mark.long
def test_the_radio_example_never_splits_a_pair():
    x, names = signals(40)
    content = {(name, snr): x[names == name, :, :16] for name in MODULATIONS for snr in (16, 18)}
    Path("RML2016.10b.dat").write_bytes(python_2_pickle(content))
    small = "--snr 18 --ranker cldnn-small --final-model resnet-small --overfit-epochs 4"
    result, page = experiment("radio", "RML2016.10b.dat", small)
    assert (result["n_features"], result["n_features_total"], result["rows"]["test"]) == (13, 16, 80)
    assert result["test_score"] > 0.25
    assert "The kept samples as dots" in page
    amber("apply run RML2016.10b.dat --predict --out kept.parquet")
    pairs = [f"x_{channel}_{name.removeprefix('slice_')}" for name in result["selected"] for channel in (0, 1)]
    assert list(pd.read_parquet("kept.parquet")) == [*pairs, "prediction"]
