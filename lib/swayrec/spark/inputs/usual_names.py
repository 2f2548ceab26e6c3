"""Find a log's time and weight under the names that logs usually give them."""

from collections import Counter
from collections.abc import Callable, Mapping

from swayrec.data.feedback import name_says_ratings
from swayrec.errors import InputError
from swayrec.parsing.column_names import letters_of
from swayrec.parsing.usual_names import USUAL_NAMES
from swayrec.spark.inputs.reading import Reading

_FIRST_ROWS = 1000


def find_usual(reading_with: Callable[[Mapping[str, str]], Reading]) -> tuple[dict[str, str], list[str]]:
    """What to add to a log's `columns`, and a sentence on each likely column that is left out.

    `reading_with` starts to read the log with such additions.
    """
    columns = reading_with({}).columns
    wanted = {"time": not columns.has("start"), "weight": not (columns.has("start") and columns.has("end"))}
    found, doubts = {}, []
    for ours, tiers in USUAL_NAMES.items():
        if not wanted[ours] or columns.is_mapped(ours) or columns.has(ours):
            continue
        by_tier = ([name for name in columns.free if letters_of(name) in tier.split()] for tier in tiers)
        if not (likely := next(filter(None, by_tier), None)):
            continue
        obstacle = "either could be" if len(likely) > 1 else _obstacle(reading_with({ours: likely[0]}), ours)
        if obstacle:
            doubts.append(
                f"{' or '.join(map(repr, likely))} was not taken as the {ours} ({obstacle}). Say which column is, as  "
                f"columns: {{{ours}: {likely[0]}}}  or that none is, as  {{{ours}: null}}"
            )
        else:
            found[ours] = likely[0]
    return found, doubts


def _obstacle(reading: Reading, ours: str) -> str | None:
    """Why the column's first cells cannot be read. A `rating` may hold PG, and a `date` may be ambiguous."""
    try:
        value = reading.time(ours) if ours == "time" else reading.weight()
    except InputError as error:
        return str(error).partition(". ")[0]
    is_amount = ours == "weight" and not name_says_ratings(reading.columns.name_of(ours))
    if is_amount:  # going without it is better than stopping for its bad rows
        reading.reject(value.isNull() | (value < 0), "it has empty or negative cells")
    trial, tolerated = reading.finish(), 0.01 if is_amount else 0.5
    filled = trial.checked.where(value.isNotNull() | trial.checked.problem.isNotNull())
    problems = Counter(row.problem for row in filled.select("problem").take(_FIRST_ROWS))
    for problem, count in problems.most_common():
        if problem and (count > tolerated * problems.total() or problem in trial.remedies):
            return problem
    return None if problems else "it is empty"
