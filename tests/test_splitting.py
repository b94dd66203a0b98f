"""How the embedded judge splits text. It loads no model for this."""

import pytest
from helpers import answers
from hypothesis import given
from hypothesis import strategies as st

from localeval import Split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Paris", ["Paris"]),
        ("Sure!", ["Sure!"]),
        (
            "Dr. J. K. Osei pays approx. 3.5% p.a. in the U.S. It is fixed.",
            ["Dr. J. K. Osei pays approx. 3.5% p.a. in the U.S.", "It is fixed."],
        ),
        ("Der Kurs beginnt am 3. Mai. Er ist voll.", ["Der Kurs beginnt am 3. Mai.", "Er ist voll."]),
        ("今天下雨。明天晴。", ["今天下雨。", "明天晴。"]),
        ("The lid is red, but it fades in the sun.", ["The lid is red", "it fades in the sun."]),
        ("Pros:\n- **cheap**\n\nCons:\n1. slow\n2. loud", ["Pros: cheap", "Cons: slow", "Cons: loud"]),
        ("Here are the steps:\n* Open it\n* Shut it", ["Open it", "Shut it"]),
        ("| Size | Price |\n|---|---|\n| S | $2 |\n| L | $5 |", ["Size: S, Price: $2", "Size: L, Price: $5"]),
        ("# Usage\n```sh\nrm -f *.tmp\n```", ["rm -f *.tmp"]),
        ("The product is 2*3*4.", ["The product is 2*3*4."]),
        (
            "The ferry crosses the sound twice a day in the\nsummer months.",
            ["The ferry crosses the sound twice a day in the summer months."],
        ),
        ("Sure! According to passage 2, it is red [1]. I hope this helps!", ["it is red."]),
        ("I don't know the day, but it was in May.", ["it was in May."]),
        ("I cannot eat gluten.", ["I cannot eat gluten."]),
        ("Unable to answer based on given passages.", []),
        ("Lo siento, no lo sé.", []),
        ("抱歉，我不知道。", []),
    ],
)
def test_statements(text, expected):
    assert answers(Split(text)) == [expected]


@given(st.text(st.sampled_from("ab .!?\n*#|-`:1[]中"), max_size=60))
def test_any_text_that_is_not_blank_has_statements(text):
    [statements] = answers(Split(text))
    assert bool(statements) == bool(text.strip())
    assert all(statement.strip() for statement in statements)


def test_an_endless_sentence_is_divided_and_keeps_every_word():
    words = [f"word{n}" for n in range(3000)]
    [statements] = answers(Split(" ".join(words)))
    assert " ".join(statements).split() == words
    assert max(map(len, statements)) < 600
