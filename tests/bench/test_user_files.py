"""Tables, FASTA and image folders as people save them, and samples back in their terms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bench import api, run, sample
from bench.config import Cache
from bench.data import conversion, user
from bench.errors import UserError
from helpers import QUICK, found

RANDOM = np.random.RandomState(0)
SOIL = pd.DataFrame((100 * RANDOM.dirichlet([2, 2, 2], 40)).round(2), columns=["sand", "silt", "argile é"])
SOIL.iloc[3] = [100.0, 0.0, 0.0]
CLEAN = SOIL.to_csv(index=False)
PETS = pd.DataFrame({"pet": RANDOM.choice(["cat", "dog", "=fish"], 60), "indoor": RANDOM.choice(["yes", "no"], 60)})
DNA = ["".join(row) for row in RANDOM.choice(list("ACGT"), (40, 12))]
FASTA = "".join(f">s{index}\n{sequence}\n" for index, sequence in enumerate(DNA))
PIXELS = RANDOM.randint(256, size=(30, 4, 6)).astype(np.uint8)


def load(content=None, path="soil.csv", **options):
    if content is not None:
        Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return user.load(Cache(folder=Path("cache")), path=path, **options)


def everything(data):
    return conversion.decode(data, np.concatenate([data.train, data.valid, data.test]))


def save_images(folder="photos", convert=lambda image: image, suffix=".png"):
    Path(folder).mkdir()
    for index, pixels in enumerate(PIXELS):
        convert(Image.fromarray(pixels)).save(f"{folder}/{index:02d}{suffix}")
    return folder


@given(
    separator=st.sampled_from(",;\t|"),
    comma=st.booleans(),
    index=st.booleans(),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Soils of Europe\n\n", "Soils, 2014{0}{0}\n{0}{0}\n", "# made by R\nSurvey 3\n"]),
    gaps=st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(separator, comma, index, newline, encoding, title, gaps):
    text = title.format(separator) + SOIL.to_csv(sep=separator, decimal="," if comma else ".", index=index)
    text = text.replace("\n", f"\n{separator * 2}\n\n") if gaps else text
    data = load(text.replace("\n", newline).encode(encoding), "SOIL.CSV")
    assert (data.fingerprint, data.units.columns) == (load(CLEAN).fingerprint, tuple(SOIL.columns))


def test_a_table_without_a_header_loses_no_row():
    for text in (SOIL.to_csv(index=False, header=False), SOIL.to_csv(index=False, header=["0", "1", "2"])):
        assert load(text).fingerprint == load(CLEAN).fingerprint
    assert len(everything(load(PETS.to_csv(index=False, header=False)))) == 60


def test_a_row_of_units_an_empty_column_and_another_form_of_an_accent_change_nothing():
    header, rows = CLEAN.split("\n", 1)
    for text in (f"{header}\n(%),(%),[%]\n{rows}", SOIL.assign(remarks="").to_csv(index=False)):
        assert (load(text).fingerprint, load().units.columns) == (load(CLEAN).fingerprint, tuple(SOIL.columns))
    pets = PETS.to_csv(index=False).replace("dog", "émeu")
    assert load(pets.replace("é", "e\u0301", 1)).fingerprint == load(pets).fingerprint


def test_values_survive_the_way_in_and_out():
    np.testing.assert_allclose(np.sort(everything(load(CLEAN)), 0), np.sort(SOIL, 0), atol=0.02)
    ranges = {"Sand": [0, 100], "silt": [-50, 200]}
    bounded = load(CLEAN, columns=["SILT", "sand"], range=ranges)
    np.testing.assert_allclose(np.sort(everything(bounded), 0), np.sort(SOIL[["silt", "sand"]], 0), atol=1e-4)
    assert bounded.log_volume == pytest.approx(np.log(100 * 250))
    pets = load(PETS.to_csv(index=False).replace("dog", "DOG", 2))
    assert sorted(map(tuple, everything(pets))) == sorted(map(tuple, PETS.to_numpy()))


@pytest.mark.parametrize(
    "text",
    [
        FASTA.lower(),
        "\ufeff" + FASTA.replace("\n", "\r\n\r\n"),
        "Splice sites\n" + "".join(f">s\n; note\n{sequence[:5]}\n{sequence[5:]} \n" for sequence in DNA),
    ],
)
def test_fasta_reads_the_same_however_it_was_saved(text):
    data = load(text, "DNA.FA")
    assert (data.fingerprint, data.layout, data.classes) == (load(FASTA, "dna.fasta").fingerprint, "sequence", 4)
    assert sorted(map("".join, everything(data))) == sorted(DNA)


def test_an_image_folder_reads_the_same_as_its_array():
    np.save("pixels.npy", PIXELS)
    folders = save_images(), save_images("rgba", lambda image: image.convert("RGBA"), ".PNG")
    Path("rgba/._00.png").write_bytes(b"a resource fork")
    assert {load(path=folder).fingerprint for folder in folders} == {load(path="pixels.npy").fingerprint}
    assert load(path=save_images("scans", lambda image: image.convert("1"))).domain == "binary"


def with_line(text, number, line):
    lines = text.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number:]])


@pytest.mark.parametrize(
    ("text", "path", "message"),
    [
        (with_line(CLEAN, 7, "50,NaN,50"), "soil.csv", "soil.csv, line 7, column silt .*missing"),
        (with_line(CLEAN, 2, "50,50"), "soil.csv", "line 2, column argile é .*missing"),
        (with_line(CLEAN, 8, "50,abc,50"), "soil.csv", "line 8, column silt holds 'abc', which is not a number"),
        (with_line(CLEAN, 9, "50,20,30,1"), "soil.csv", "line 9 has 4 cells"),
        (with_line(CLEAN, 5, "120,-20,0"), "soil.csv", "line 5, column silt .*negative"),
        (with_line(CLEAN, 6, "10,20,30"), "soil.csv", "line 6 does not sum to 100"),
        (SOIL.assign(site="x").to_csv(index=False), "soil.csv", r"mixes numbers .* text \(site\).*dataset.columns"),
        (SOIL[["sand"]].to_csv(index=False), "soil.csv", r"line 2, column sand .*outside \[0, 1\]"),
        (SOIL[["sand"]].to_csv(index=False, sep=";", decimal=","), "soil.csv", "one column with decimal commas"),
        ("a\tb\n" + "1,234\t5,678\n" * 30, "big.tsv", "line 2 .*dataset.decimal"),
        ("\n\n", "soil.csv", "no table"),
        (with_line(FASTA, 6, "ACGT"), "dna.fa", r"dna.fa, line 5 \(>s2\) has 4 letters, and most have 12"),
        (with_line(FASTA, 4, "ACG7"), "dna.fa", "line 4 holds '7'"),
        (CLEAN, "soil.xlsx", "Cannot read soil.xlsx"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, path, message):
    with pytest.raises(UserError, match=message):
        load(text, path)


def test_mixed_image_sizes_are_named():
    Image.new("L", (5, 5)).save(f"{save_images()}/odd.png")
    with pytest.raises(UserError, match=r"photos/odd.png is 5x5, but 00.png is 6x4"):
        load(path="photos")


def train(path, *options):
    assert run.main([*QUICK, "train.images=64", "dataset=file", f"dataset.path={path}", "metrics=[]", *options]) == 0


def test_compositions_come_back_as_a_table_that_can_be_scored():
    load(CLEAN)
    train("soil.csv", "metrics=[nll_ode]")
    assert sample.main(["count=30", "out=new.csv"]) == 0
    new = pd.read_csv("new.csv")
    assert list(new.columns) == list(SOIL.columns) and len(new) == 30 and new.min().min() >= 0
    np.testing.assert_allclose(new.sum(axis=1), 100)
    with pytest.raises(UserError, match="already exists"):
        sample.main(["out=new.csv"])

    Path("soil.csv").rename("moved.csv")
    model = api.load("logistic_normal", data_path="moved.csv")
    np.testing.assert_allclose(model.score("new.csv"), model.score(new.iloc[:, ::-1]), atol=2e-3)
    scores = model.score(conversion.decode(model.data, model.data.test))
    assert scores.mean() == pytest.approx(found(metric="nll_ode")[0].value, abs=2e-3)


def test_categories_come_back_in_their_own_columns_and_never_as_formulas():
    load(PETS.to_csv(index=False))
    train("soil.csv")
    api.load().write_samples("new.csv", 500)
    new = pd.read_csv("new.csv")
    assert (set(new.pet), set(new.indoor), len(new)) == ({"cat", "dog", "'=fish"}, {"yes", "no"}, 500)


def test_sequences_come_back_as_fasta():
    load(FASTA, "dna.fa")
    train("dna.fa", "method=masked")
    assert sample.main(["count=25", "out=new.fasta"]) == 0
    assert load(path="new.fasta").units.alphabets == (tuple("ACGT"),)
    model = api.load()
    np.testing.assert_array_equal(model.score(DNA), model.score("dna.fa"))
    with pytest.raises(UserError, match="'N', which does not occur in the training data"):
        model.score(["N" * 12])


def test_images_come_back_as_pngs_and_arrays():
    train(save_images(), "seed=0,1")
    with pytest.raises(UserError, match="Several runs match"):
        sample.main([])
    chosen = f"run={found(seed=1)[0].run_id[:6]}"
    assert sample.main([chosen, "count=3", "out=new"]) == sample.main([chosen, "count=3", "out=new.npz"]) == 0
    pictures = [np.array(Image.open(path)) for path in sorted(Path("new").iterdir())]
    np.testing.assert_array_equal(pictures, np.load("new.npz")["samples"].reshape(3, 4, 6))
