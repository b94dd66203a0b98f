from localeval.core.requests import Steps, Template
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.grades import grade
from localeval.scoring.questions import ask_about, chance, listed_contexts, strongest
from localeval.scoring.steps import UNIT, side_by_side
from localeval.text.evidence import closest_text


@metric(
    version=1, needs=("user_input", "retrieved_contexts"), uses=["judge"], templates=["relevant_context"], bounds=UNIT
)
def retrieval_relevance(row: Row) -> Steps[Score]:
    """1 if any context bears on the question. Each context is judged alone."""
    if not (contexts := row.retrieved_contexts):
        return grade(False, 0.0, "Nothing was retrieved.", contexts=[])
    question = Template("relevant_context", {"question": row.user_input})
    choices = yield from side_by_side(ask_about(context, question) for context in contexts)
    best = strongest(choices)
    index, passed = choices.index(best), best.label == "yes"
    finding = (
        f"Context {index} bears on the question" if passed else f"No context bears on the question, not even {index}"
    )
    evidence = best.reason or f'"{closest_text(row.user_input or "", [contexts[index]])}"'
    return grade(passed, chance(best), f"{finding}: {evidence}", contexts=listed_contexts("relevant", choices))
