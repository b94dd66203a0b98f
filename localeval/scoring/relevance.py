from localeval.core.requests import Steps, Template
from localeval.core.row import Row
from localeval.core.score import Score
from localeval.scoring.definition import metric
from localeval.scoring.grades import grade
from localeval.scoring.questions import ask_about, chance
from localeval.scoring.steps import UNIT
from localeval.text.evidence import closest_text
from localeval.text.statements import says_nothing


@metric(version=1, needs=("user_input", "response"), uses=["judge"], templates=["relevance"], bounds=UNIT)
def relevance(row: Row) -> Steps[Score]:
    """1 if the response addresses the question, rightly or wrongly."""
    question, response = row.user_input or "", row.response or ""
    if says_nothing(response):
        return grade(False, 0.0, "The response is empty, or declines to answer.")
    choice = yield from ask_about(response, Template("relevance", {"question": question}))
    passed = choice.label == "yes"
    finding = "addresses" if passed else "does not address"
    evidence = f'The response {finding} the question. Its closest text: "{closest_text(question, [response])}"'
    return grade(passed, chance(choice), choice.reason or evidence, model=choice.model)
