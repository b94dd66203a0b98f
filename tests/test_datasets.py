"""Datasets of examples, to and from files."""

from pathlib import Path

import datasets
import pytest
from helpers import read_rows, run, write_rows

from localeval import Client, InputError, SingleTurnSample

SQUAD = [{"question": "Which?", "answers": {"text": ["x", "y"]}}]
RUSSIAN = "Чья"


def questions(name):
    return "".join(one.inputs["question"] for one in Client().list_examples(dataset_name=name))


def test_a_key_reaches_into_a_column_and_metrics_find_it():
    run(
        "datasets",
        "import",
        write_rows(SQUAD),
        "--name",
        "d",
        "--input-key",
        "question",
        "--output-key",
        "answers.text",
    )
    [one] = Client().list_examples(dataset_name="d")
    assert one.outputs == {"answers_text": ["x", "y"]}
    assert Client().evaluate(lambda inputs: "y", "d", ["exact_match"])["exact_match"] == [1]


def test_keys_that_would_lose_data_are_refused():
    with pytest.raises(InputError, match=r"nothing at answers\.txt"):
        Client().import_dataset(SQUAD, "d", output_keys=["answers.txt"])
    with pytest.raises(InputError, match="the same key"):
        Client().import_dataset([SQUAD[0] | {"answers_text": "z"}], "d", output_keys=["answers.text", "answers_text"])
    assert not Client().has_dataset(dataset_name="d")


def test_examples_keep_the_order_of_adding_and_old_versions_export():
    for letters in ("abc", "abcd", "e"):
        Client().import_dataset([{"question": letter} for letter in letters], "d")
    assert questions("d") == "abcde"
    run("datasets", "export", "d", "--out", "old.jsonl", "--as-of", 2)
    assert len(read_rows("old.jsonl")) == 4


def test_formats_are_compared_as_numbers():
    def imported(version):
        return Client().import_dataset([{"inputs": {"question": "a"}, "dataset_format": version}], "d").example_count

    assert imported(1.0) == imported("1.0") == imported("0") == 1
    for version, message in (("10", "has format 10"), ("new", "not a number")):
        with pytest.raises(InputError, match=message):
            imported(version)


def test_a_split_and_an_encoding_can_be_named(tmp_path):
    splits = datasets.DatasetDict(
        {name: datasets.Dataset.from_dict({"question": [name]}) for name in ("train", "test")}
    )
    splits.save_to_disk("saved")
    Client().import_dataset(splits, "d", split="test")
    run("datasets", "import", "saved", "--name", "d", "--split", "train")
    (tmp_path / "old.csv").write_text(f"question,answer\n{RUSSIAN},x\n", encoding="koi8-r")
    Client().import_dataset("old.csv", "d", encoding="koi8-r")
    assert questions("d") == f"testtrain{RUSSIAN}"


def test_an_export_never_replaces_an_imported_file(tmp_path, monkeypatch):
    for name in ("first", "second"):
        Path(f"{name}.csv").write_text(f"question,answer\n{name},a\n")
        Client().import_dataset(f"{name}.csv", "d")
    Client().create_dataset("other")
    Path("link.csv").symlink_to("first.csv")
    assert "first.csv is the input" in run("datasets", "export", "d", "--out", "first.csv", status=2).stderr
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    for dataset, path in (("d", "../second.csv"), ("d", "../link.csv"), ("other", "../first.csv")):
        with pytest.raises(InputError, match="is the input"):
            Client().export_dataset(dataset, path)
    assert (tmp_path / "first.csv").read_text() == "question,answer\nfirst,a\n"
    for _ in range(2):
        Client().export_dataset("d", "second.csv")
    Client().delete_dataset(dataset_name="d")
    assert not list((tmp_path / "home" / "imports").iterdir())


def test_langsmiths_filters_apply_and_unknown_keywords_are_refused():
    client = Client()
    dataset = client.import_dataset([{"question": letter, "id": letter} for letter in "abc"], "Letters")
    client.create_example({"question": "d"}, dataset.id, example_id="d", split="test", created_at=None)

    def ids(**filters):
        return "".join(one.id for one in client.list_examples(dataset.id, **filters))

    assert (ids(offset=1, limit=2), ids(example_ids=["c", "a"]), ids(splits="test")) == ("bc", "ac", "d")
    client.create_dataset("numbers")
    for filters in ({"dataset_name_contains": "lett"}, {"dataset_ids": [dataset.id]}, {"limit": 1}):
        assert [one.name for one in client.list_datasets(**filters)] == ["Letters"]
    with pytest.raises(TypeError, match="Did you mean splits"):
        ids(split="test")
    with pytest.raises(TypeError, match="Did you mean outputs"):
        client.create_examples(dataset_id=dataset.id, inputs=[{}], output=[{}])


def test_a_sample_keeps_other_fields_and_warns_of_a_misspelt_one(recwarn):
    others = {
        "topic": "a",
        "retrieved_context_ids": [1],
        "multi_responses": ["b"],
        "responses": "c",
        "reference_2": "d",
    }
    assert SingleTurnSample(**others).to_dict() == others and not recwarn
    with pytest.warns(UserWarning, match="Did you mean response"):
        SingleTurnSample(respnse="a")
