"""How Eq. 2's influences are spread in each context."""

import pyarrow as pa
from pyspark.sql import functions as F

from swayrec.arrays.arrow import numbers
from swayrec.data.contexts import UNIVERSAL
from swayrec.spark.evaluate.trial_model import TrialModel
from swayrec.spark.releases import to_arrow

MOST_CONTEXTS = 50


def influence_by_context(trial: TrialModel) -> pa.Table:
    """The universal context, and those with most group choices. A row names no user."""
    influence = F.col("credit") / F.col("choices")
    quartiles = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}
    table = to_arrow(
        trial.profiles.where((F.col("choices") > 0) & (F.col("evidence") > 0))
        .groupBy("context")
        .agg(
            F.count("*").alias("users"),
            F.sum("choices").cast("long").alias("member_choices"),
            F.avg(influence).alias("mean"),
            *(F.percentile(influence, share).alias(name) for name, share in quartiles.items()),
        )
        .orderBy(F.col("context") != UNIVERSAL, F.desc("member_choices"), "context")
        .limit(MOST_CONTEXTS + 1)
    ).sort_by("context")
    described = trial.catalogue.shared.contexts.describe(numbers(table["context"]))
    columns = [values.to_pylist() for values in described.values()]
    names = [
        ", ".join(filter(None, (column[row] for column in columns))) or "universal"
        for row in range(len(table))
    ]
    return table.set_column(0, "context", pa.array(names, pa.string()))
