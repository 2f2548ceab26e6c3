"""Input past these sizes is refused at once. docs/reference/inputs.md lists them."""

GROUP_SIZE = 10_000
K = 100_000
LIST_CELL = 1_000_000  # values in one cell of candidates, exclude, recent or an attribute
ITEMS = 20_000_000
ITEM_ROWS = 200_000_000
WINDOWS = 50_000_000
ATTRIBUTE_VALUES = 20_000_000
DIMENSION_VALUES = 10_000
CONTEXTS = 1_000_000  # complete contexts that occur, for models that keep a profile for each
RULES = 200  # in the settings and a call together, or in one request
OWN_RULE_SETS = 10_000  # distinct cells of the requests' column `rules`, in a job
ROTATION = 100
VECTOR_LENGTH = 8192


def too_long(column: str) -> tuple[str, str]:
    """The problem of a row whose list is past its limit, and the remedy."""
    if column == "members":
        remedy = "That is the limit. Check that one placeholder id does not stand for many groups or choices."
        return f"a group of more than {GROUP_SIZE:,} members", remedy
    return f"more than {LIST_CELL:,} values of {column}", "That is the limit for one cell."
