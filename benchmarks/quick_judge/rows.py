"""Writes the rows that the judge `quick` learns from.

    python benchmarks/quick_judge/rows.py FOLDER > rows.jsonl

FOLDER holds evouna.jsonl, which people labelled, and xquad.jsonl, whose rows here are right or wrong by construction.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

from localeval.text.alterations import change_name, change_number, change_unit, negate
from localeval.text.sentences import sentences
from localeval.text.words import estimate_tokens, terms

Row = dict[str, Any]

# With its answer in the place of this word, a question says what its passage says, in a person's other words.
ASKING = {
    "en": r"\b(?:how (?:many|much|long|old)|what (?:year|is the name of)|whom?|whose|what|which|when|where)\b",
    "de": r"\b(?:wie (?:viele?|lange?|hoch)|we[rnm]|wessen|was|welche[rsnm]?|wann|wo|wie)\b",
    "es": r"\b(?:cuánt[oa]s?|quién(?:es)?|qué|cuál(?:es)?|cuándo|dónde|cómo)\b",
    "ru": r"\b(?:сколько|кто|кем|кого|что|чем|как(?:ой|ая|ое|ие|ом|ую|ого|им)|когда|где)\b",
    "zh": r"什么时候|什么|多少|哪一年|哪里|哪个|哪些|哪种|何时|谁",
    "ar": r"^(?:ما هو|ما هي|ما الذي|من هو|من الذي|ماذا|متى|أين|كم|من|ما)\b",
    "hi": r"(?<!\S)(?:कौन स[ाीे]|कितन[ाीे]|किसने|किसे|किस|कौन|क्या|कब|कहाँ|कहां)(?!\S)",
    "tr": r"\b(?:ne zaman|ne kadar|kim(?:dir|di)?|nedir|neydi|hangi(?:si)?|nerede|kaç|neyi|ne)\b",
}
AND = {"en": ", and ", "de": " und ", "es": " y ", "ru": ", и ", "zh": "，并且", "ar": " و", "hi": " और ", "tr": " ve "}
STOPS = " .。।?？؟¿"
EVIDENCE_TOKENS = 130


def read(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def graded(evouna: list[Row]) -> Iterator[Row]:
    for row in evouna:
        if estimate_tokens(row["response"]) <= EVIDENCE_TOKENS:
            references = row.get("references") or [row["reference"]]
            yield {key: row[key] for key in ("user_input", "response", "label")} | {"references": references}


def for_the_teacher(evouna: list[Row]) -> Iterator[Row]:
    """One system's answer against another's as the context: what chat models really add, drop and reword."""
    answers = defaultdict(list)
    for row in evouna:
        if 20 <= estimate_tokens(row["response"]) <= EVIDENCE_TOKENS:
            answers[row["user_input"]].append(row["response"])
    for question, found in answers.items():
        for shorter, longer in combinations(sorted(found, key=len), 2):
            if len(terms(shorter) - terms(f"{question} {longer}")) <= 0.4 * len(terms(shorter)):
                yield {"user_input": question, "response": shorter, "retrieved_contexts": [longer]}


def stated(question: str, answer: str, language: str) -> str | None:
    question = question.strip(STOPS).replace("¿", "")
    if not (word := re.search(ASKING[language], question, re.IGNORECASE)):
        return None
    before, after = question[: word.start()], question[word.end() :]
    if language == "en" and (inverted := re.fullmatch(r"(.*?) (?:did|does|do) (.*)", after)):
        return f"{inverted[2]} {before.lower()}{answer}{inverted[1]}."
    return f"{before}{answer}{after}."


def other_answer(answer: str, others: list[str], question: str, rng: random.Random) -> str | None:
    """One of the same sort, with nothing in common with the right one."""
    has_digit = re.compile(r"\d").search
    fitting = [
        other
        for other in others
        if bool(has_digit(other)) == bool(has_digit(answer))
        and other[0].isupper() == answer[0].isupper()
        and len(other) < 3 * len(answer) < 9 * len(other)
        and not terms(other) & terms(f"{answer} {question}")
        and other not in answer
        and answer not in other
    ]
    return rng.choice(fitting) if fitting else None


def shortened(sentence: str) -> str:
    """Without its asides and its last clause, it still follows."""
    plain = re.sub(r"\s*[(（][^()（）]*[)）]", "", sentence)
    head = re.sub(r"[,;，；،][^,;，；،\d]*$", "", plain)
    return f"{head}." if 0.5 * len(plain) < len(head) < len(plain) else plain


def clauses(text: str) -> list[str]:
    found = (one.strip(STOPS) for part in sentences(text) for one in re.split(r"[,;，；،] ?(?!\d)", part))
    return [one for one in found if 5 <= estimate_tokens(one) <= 20]


def twins(passage: Row, article: list[Row], rng: random.Random) -> Iterator[tuple[Row, Row]]:
    """Pairs of a right row and a wrong one that look alike."""
    language, text = passage["language"], passage["text"]
    parts = sentences(text, revised=True, longest=400)
    answers = [asked["answer"].strip(STOPS) or "?" for one in article for asked in one["questions"]]
    nearby = clauses(" ".join(one["text"] for one in article if one is not passage))
    foreign = [one for one in nearby if len(terms(one) - terms(text)) >= 2]
    for asked in passage["questions"]:
        question, answer = asked["question"].strip(), asked["answer"].strip(STOPS)
        holders = [place for place, part in enumerate(parts) if answer in part]
        if len(holders) != 1 or estimate_tokens(answer) > 12:
            continue
        [place] = holders
        source, context = parts[place], " ".join(parts[max(place - 1, 0) : place + rng.choice([1, 2])])
        if estimate_tokens(context) > EVIDENCE_TOKENS:
            continue
        wrong = change_number(answer, text) if rng.random() < 0.5 else None
        wrong = wrong or other_answer(answer, answers, question, rng)
        reworded, brief = stated(question, answer, language), shortened(source)

        def grounded(response: str | None, context: str = context, question: str = question) -> Row:
            return {"user_input": question, "response": response, "retrieved_contexts": [context]}

        def answering(response: str | None, answer: str = answer, question: str = question) -> Row:
            return {"user_input": question, "response": response, "references": [answer]}

        # A question may speak of more of its passage than these sentences hold.
        if reworded and len(terms(question) - terms(context)) <= 0.6 * len(terms(question)):
            right, rest = grounded(reworded), context.replace(source, "").strip()
            yield right, grounded(wrong and stated(question, wrong, language))
            if rest:
                yield right, grounded(reworded, rest)
            if foreign and (own := clauses(context)):  # Both get a clause, so that length gives nothing away.
                first = reworded[:-1] + AND[language]
                yield grounded(f"{first}{rng.choice(own)}."), grounded(f"{first}{rng.choice(foreign)}.")
        changes = [wrong and answer in brief and brief.replace(answer, wrong), change_number(brief, text)]
        if language == "en":
            changes += [change_unit(brief), change_name(brief, ""), (negate([brief]) or [None])[-1]]
        if rng.random() < 0.5:  # Too many quotations would teach that only a quotation passes.
            yield grounded(brief), grounded(rng.choice([*filter(None, changes)] or [None]))
        if wrong:
            said = rng.choice([source, reworded or source])
            yield answering(said), answering(said.replace(answer, wrong))


def made_up(xquad: list[Row], rng: random.Random) -> Iterator[tuple[Row, Row]]:
    articles = defaultdict(list)
    for passage in xquad:
        articles[passage["id"].rpartition("-")[0]].append(passage)
    for article in articles.values():
        for passage in article * (2 if article[0]["language"] == "en" else 1):
            for right, wrong in twins(passage, article, rng):
                if wrong["response"] and wrong != right:
                    yield right | {"label": True}, wrong | {"label": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--graded", type=int, default=7000, help="Rows that people labelled.")
    parser.add_argument("--twins", type=int, default=2400, help="Pairs made from passages.")
    parser.add_argument("--taught", type=int, default=600, help="Rows that are left for a teacher to grade.")
    options, rng = parser.parse_args(), random.Random(0)
    evouna, xquad = (read(options.folder / f"{name}.jsonl") for name in ("evouna", "xquad"))
    rows = rng.sample([*graded(evouna)], options.graded) + rng.sample([*for_the_teacher(evouna)], options.taught)
    rows += [row for pair in rng.sample([*made_up(xquad, rng)], options.twins) for row in pair]
    print(*dict.fromkeys(json.dumps(row, ensure_ascii=False) for row in rows), sep="\n")


if __name__ == "__main__":
    main()
