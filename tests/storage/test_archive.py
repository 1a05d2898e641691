"""A saved pipeline loads whole or is refused, and nothing in it is run."""

import hashlib
import io
import json
import os
import pickle
import random
import struct
import tracemalloc
import zipfile
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from running import autofs, houses
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from autofs import UserError, load
from autofs.pipeline.blocks import Opaque
from autofs.pipeline.files import to_files
from autofs.pipeline.fitted import Fitted
from autofs.pipeline.inputs import Encoder
from autofs.pipeline.pipeline import Pipeline
from autofs.registry import installed
from autofs.storage import archive
from benchmarks.assembling import saved_and_loaded

ROWS = houses(12, seed=3)


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        return {name: file.read(name) for name in file.namelist()}


def zipped(members, reseal=True):
    """With ``reseal`` the checksums are made to fit, as only someone who means to would do."""
    members = dict(members)
    if reseal:
        del members["SHA256SUMS"]
        sums = (f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in sorted(members))
        members["SHA256SUMS"] = "".join(sums).encode()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


def changed(content, change):
    members = members_of(content)
    change(manifest := json.loads(members["pipeline.json"]))
    return zipped({**members, "pipeline.json": json.dumps(manifest).encode()})


@pytest.fixture(scope="module")
def content(house_file):
    return house_file.read_bytes()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
keys = st.text() | st.sampled_from(["$array", "$text", "$pairs"]) | st.integers()


@given(
    st.recursive(plain, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))
)
def test_any_state_comes_back_as_it_was(state):
    assert archive.unpack(archive.pack(state), "It") == (archive.FORMAT, state)


def test_arrays_frames_and_long_text_come_back_as_they_were():
    frame = pl.DataFrame(
        {"*": ["a", None], "t": [datetime(1, 1, 1), None], "x": [None, 0.1], "f": [True, None]}
    )
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    _, back = archive.unpack(archive.pack([frame, frame.clear(), array, "é" * 20_000, np.nan]), "It")
    assert back[0].equals(frame) and back[1].schema == frame.schema and back[3] == "é" * 20_000
    np.testing.assert_array_equal(back[2], array, strict=True)
    assert np.isnan(back[4])


def test_the_same_pipeline_is_the_same_bytes_and_holds_no_pickle(house_parts, content):
    assert to_files(house_parts)[0] == content == to_files(Pipeline(content)._parts)[0]
    assert {name.rpartition(".")[2] for name in members_of(content)} <= {"json", "npy", "txt", "SHA256SUMS"}


def test_a_file_cut_anywhere_is_refused(content):
    for size in [*range(0, len(content), 97), len(content) - 1]:
        with pytest.raises(UserError, match="cut short"):
            Pipeline(content[:size])


def test_a_changed_byte_is_refused_or_changes_nothing(content):
    choose, refused = random.Random(0), 0
    for _ in range(400):
        altered = bytearray(content)
        altered[choose.randrange(len(content))] ^= choose.randrange(1, 256)
        try:
            _, state = archive.unpack(bytes(altered), "It")
        except UserError:
            refused += 1
        else:
            assert archive.pack(state) == content
    assert refused > 350


def test_a_member_that_was_edited_added_or_removed_is_refused(content):
    members = members_of(content)
    edited = {
        **members,
        "pipeline.json": members["pipeline.json"].replace(b"rooms / people", b"people / rooms"),
    }
    for altered in (edited, {**members, "extra": b""}, {n: c for n, c in members.items() if n != "0.npy"}):
        with pytest.raises(UserError, match="altered after it was saved"):
            Pipeline(zipped(altered, reseal=False))


def test_a_newer_format_says_so_whatever_else_it_holds():
    with pytest.raises(UserError, match=r"format 99, from a newer autofs.*Upgrade"):
        Pipeline(zipped({"pipeline.json": b'{"format": 99}'}, reseal=False))


def test_a_model_still_loads_once_its_plugin_takes_more_kinds(house_parts):
    model, outputs = house_parts.model, [name for name in house_parts.outputs if name != "seen"]
    # As an evaluator that took no times would have saved it.
    encoder = replace(model.encoder, kinds={name: model.encoder.kinds[name] for name in outputs})
    saved = to_files(replace(house_parts, model=replace(model, encoder=encoder)))[0]
    assert "seen" in Pipeline(saved).features


def test_the_commands_refuse_with_one_message(content, tmp_path):
    (cut := tmp_path / "cut.autofs").write_bytes(content[:999])
    ROWS.write_csv(table := tmp_path / "rows.csv")
    for run, message in ((cut, "cut short"), (table, "not an autofs pipeline"), (tmp_path, "no pipeline at")):
        for ran in (autofs("predict", run, table), autofs("export", run, "--to", "sql")):
            assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
            assert message in ran.err and str(run) in ran.err


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


@settings(max_examples=200)
@given(st.data())
def test_a_forged_manifest_is_refused_or_works(content, data):
    def forge(manifest):
        # The model's own state is its plugin's to read, and only that says how many columns it takes.
        own = (("model", "state"), ("model", "input", "kinds"))
        open_places = [one for one in places(manifest) if one[1:3] not in own and one[1:4] not in own]
        *path, key = data.draw(st.sampled_from(open_places))
        for step in path:
            manifest = manifest[step]
        junk = [
            None,
            True,
            -1,
            1e308,
            "",
            "town",
            "text",
            "a + 1",
            [],
            ["x"],
            {},
            {"$array": "0.npy"},
            {"$text": "?"},
        ]
        manifest[key] = data.draw(st.sampled_from(junk))
        if data.draw(st.booleans()):
            del manifest[key]

    try:
        pipeline = Pipeline(changed(content, forge))
        assert len(pipeline.transform(ROWS)) == len(pipeline.predict(ROWS)) == len(ROWS)
        pipeline.predict(ROWS.row(0, named=True))
    except UserError:
        pass


def test_a_small_file_cannot_take_much_memory(content, monkeypatch):
    bomb = bytearray(zipped({"pipeline.json": bytes(50_000_000)}, reseal=False))
    monkeypatch.setattr(archive, "MAX_BYTES", 10**7)
    with pytest.raises(UserError, match="unpacks to more than"):
        Pipeline(bytes(bomb))
    understated = bytes(bomb).replace(struct.pack("<I", 50_000_000), struct.pack("<I", 100))
    tracemalloc.start()
    with pytest.raises(UserError, match="damaged"):
        Pipeline(understated)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_no_pickle_is_opened(content, tmp_path):
    trap, array = Trap(tmp_path / "ran"), io.BytesIO()
    np.save(array, np.array([trap]), allow_pickle=True)
    forged = [zipped({**members_of(content), "0.npy": one}) for one in (array.getvalue(), pickle.dumps(trap))]
    for file in (*forged, pickle.dumps(trap)):
        (tmp_path / "pipeline.autofs").write_bytes(file)
        with pytest.raises(UserError, match="damaged"):
            load(tmp_path)
    assert not trap.path.exists()


def test_only_an_installed_plugin_is_looked_up(content):
    forged = changed(content, lambda manifest: manifest["pipeline"]["model"].update(plugin="os:system"))
    with pytest.raises(UserError, match=r"^This pipeline needs the plugin 'os:system'.*Install it"):
        Pipeline(forged)


@pytest.fixture
def with_pca(stranger, house_parts):
    stranger("pca")
    frame = house_parts.schema.parse(houses(50))
    encoder = Encoder.fit(frame, {"rooms": "number", "people": "number"}, "matrix")
    fitted = Fitted(installed().find("pca").spec, {}, encoder, PCA(1).fit(encoder.encode(frame)))
    blocks = (*house_parts.blocks, Opaque(fitted, {"pca0": 0}))
    return replace(house_parts, blocks=blocks, outputs=(*house_parts.outputs, "pca0"))


def test_a_strangers_estimator_is_saved_through_skops(with_pca):
    pipeline = saved_and_loaded(with_pca)
    assert pipeline.transform(ROWS).equals(with_pca.features(ROWS))
    assert pipeline.transform(ROWS.row(0, named=True))["pca0"] == pytest.approx(
        with_pca.features(ROWS)["pca0"][0]
    )


def test_the_skops_part_runs_no_code(with_pca, tmp_path, monkeypatch):
    members = members_of(to_files(with_pca)[0])
    (name,) = (name for name in members if name.endswith(".bin"))
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass PCA: pass")
    monkeypatch.syspath_prepend(tmp_path)
    inner = members_of(members[name])
    inner["schema.json"] = inner["schema.json"].replace(b"sklearn.decomposition._pca", b"planted")
    holder = PCA()
    holder.transform = FunctionTransformer(os.system).transform
    for part, message in (
        (zipped(inner, reseal=False), "planted.PCA, which cannot be saved or loaded safely"),
        (skops.io.dumps(holder), "cannot be saved or loaded safely"),
        (skops.io.dumps(StandardScaler()), "holds a StandardScaler"),
        (pickle.dumps(Trap(tmp_path / "ran")), "damaged"),
    ):
        with pytest.raises(UserError, match=message):
            Pipeline(zipped({**members, name: part}))
    assert not (tmp_path / "ran").exists()
