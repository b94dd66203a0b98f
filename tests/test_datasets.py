"""Datasets of examples, to and from files."""

import datasets
import pytest
from helpers import read_rows, run, write_rows

from localeval import Client, InputError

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
