"""What is withheld for tuning takes its copies with it."""

import numpy as np
import pyarrow as pa

from swayrec.learning.records import NO_TIME, Kind, Records
from swayrec.models.blend.baskets import gather_baskets, marks_of
from swayrec.models.blend.held_out import copies_of_withheld, find_copies
from swayrec.models.blend.split import Split


def records_of(*rows):
    """Of one user: (item, time, in_group)."""
    kinds = [
        ("item", "i4"),
        ("time", "i8"),
        ("in_group", "?"),
        ("row", "i4"),
        ("user", "i4"),
        ("group_key", "i4"),
    ]
    return np.array([(*row, number, 0, row[2]) for number, row in enumerate(rows)], kinds)


def test_each_withheld_return_hides_a_copy_of_its_own():
    records = records_of(*[(0, time, True) for time in (1, 11, 12, 13)], *[(0, NO_TIME, False)] * 4)
    hidden = copies_of_withheld(records, Split(10, False, 0).withholds(records), find_copies(records))
    assert hidden.tolist() == [False] * 5 + [True] * 3


def test_the_timed_copy_of_an_untimed_choice_makes_no_link():
    records = records_of(*((item, *row) for item in range(100) for row in ((1, False), (NO_TIME, True))))
    split = Split(10, True, 0)
    fields = {name: records[name] for name in ("item", "time")} | {"verdict": marks_of(split, records)}
    given = Records.of(Kind.SOLO, pa.array(["ann"]), records["user"], **fields, context=0, weight=1)
    withheld = {*records["item"][split.withholds(records)]}
    assert withheld
    assert {*gather_baskets([given], 100).for_links("near", True).items} == {*range(100)} - withheld
