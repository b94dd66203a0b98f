from statistics import fmean

from localeval import Row, Score, Split, Steps, Verify, metric


@metric(needs=["response"], higher_is_better=False)
def word_count(row: Row) -> int:
    return len(row.response.split())


@metric(version=1, needs=["response", "retrieved_contexts"], uses=["judge"], higher_is_better=False, bounds=(0, 1))
def contradictions(row: Row) -> Steps[Score]:
    """The share of the response's statements that the contexts contradict."""
    [statements] = yield [Split(row.response, row.user_input)]
    if not statements:
        return Score.skipped("the response makes no claims")
    [verdicts] = yield [Verify(statements, row.retrieved_contexts, row.user_input)]
    return Score(fmean(one.verdict == "contradicted" for one in verdicts), verdicts=verdicts)
