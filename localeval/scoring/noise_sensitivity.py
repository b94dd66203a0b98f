from typing import Literal

from localeval.core.requests import Split, Steps, Verify
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.steps import NO_CLAIMS, UNIT, best_of, check_claims, identical_reference, listed


@metric(
    version=1,
    needs=("response", "reference", "retrieved_contexts"),
    uses=["judge"],
    higher_is_better=False,
    bounds=UNIT,
)
def noise_sensitivity(row: Row, *, mode: Literal["relevant", "irrelevant"] = "relevant") -> Steps[Score]:
    """The share of the response's statements that are incorrect and came from a relevant, or an irrelevant, context."""
    if not row.retrieved_contexts:
        return Score.skipped("nothing was retrieved")
    row = identical_reference(row)
    return (yield from best_of(row, (_against(reference, row, mode) for reference in row.references), lowest=True))


def _against(reference: str, row: Row, mode: str) -> Steps[Score]:
    question, contexts = row.user_input, row.retrieved_contexts or ()
    verdicts = yield from check_claims(row.response or "", reference, question)
    if not verdicts:
        return Score.skipped(NO_CLAIMS)
    incorrect = [verdict.statement for verdict in verdicts if not verdict.supported]
    in_each = yield [Verify(incorrect, [context], question) for context in contexts]
    sources = {
        statement: [index for index, found in enumerate(in_each) if found[place].supported]
        for place, statement in enumerate(incorrect)
    }
    # Only a context that misled needs to be classed.
    misleading = sorted({index for indices in sources.values() for index in indices})
    [facts] = (yield [Split(reference, question)]) if misleading else [[]]
    backing = yield [Verify(facts, [contexts[index]], question) for index in misleading]
    relevant = {index: any(one.supported for one in found) for index, found in zip(misleading, backing, strict=True)}
    statements = listed("response", verdicts)
    for statement in statements:
        indices = statement["contexts"] = sources.get(statement["text"], [])
        kind = "relevant" if any(relevant[index] for index in indices) else "irrelevant"
        statement["noise"] = kind if indices else None
    return Score(sum(statement["noise"] == mode for statement in statements) / len(statements), statements=statements)
