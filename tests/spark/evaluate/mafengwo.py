"""Mafengwo's published test, as a `test` table with candidates.

python -m tests.spark.evaluate.mafengwo FOLDER test.parquet
"""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def published_test(folder):
    """Each line of the file is `(group,chosen)` and 100 other items. The chosen one comes first, as there."""
    lines = [line.split() for line in Path(folder, "groupRatingNegative.txt").read_text().splitlines()]
    groups, chosen = zip(*(line[0].strip("()").split(",") for line in lines), strict=True)
    candidates = [[item, *line[1:]] for item, line in zip(chosen, lines, strict=True)]
    return pa.table({"group_id": groups, "item_id": chosen, "candidates": candidates})


if __name__ == "__main__":
    pq.write_table(published_test(sys.argv[1]), sys.argv[2])
