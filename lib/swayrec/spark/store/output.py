"""The table of recommendations. A run replaces its own batch in one commit, and no other."""

import re

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from swayrec.data.output_names import column_name
from swayrec.errors import StoreError
from swayrec.settings.section import Location, OutputLocation
from swayrec.spark.sql_text import literal, quote, split_dotted
from swayrec.spark.store.model_store import Store
from swayrec.spark.store.table import Table


class Output:
    def __init__(self, spark: SparkSession, location: Location) -> None:
        self.table = Table(spark, "recommendations", location.path, location.table)

    def requests_in(self, batch: str) -> int:
        if not self.table.exists():
            return 0
        return self.table.read().where((F.col("batch") == batch) & (F.col("rank") == 1)).count()

    def replace(self, batch: str, rows: DataFrame) -> None:
        rows = rows.toDF(*map(column_name, rows.columns))
        types = dict(self.table.read().dtypes) if self.table.exists() else {}
        changed = [(name, kind) for name, kind in rows.dtypes if types.get(name, kind) != kind]
        if not changed:
            self.table.write(rows, "overwrite", replaceWhere=f"batch = {literal(batch)}", mergeSchema="true")
        elif self.table.read().where(F.col("batch") != batch).isEmpty():
            self.table.overwrite(rows)
        else:
            name, kind = changed[0]
            raise StoreError(
                f"output ({self.table.label}): its other batches have `{name}` as {types[name]}, and "
                f"this one as {kind}. Give it the same type, or use another output."
            )


def work_store(model: Store, output: OutputLocation) -> Store:
    """The `scratch` and `rejects` of `recommend`, which lie apart from the model so that it need only be read."""
    path, schema, prefix = output.work.path, output.work.schema_name, ""
    if output.table and not path:
        *outer, name = split_dotted(output.table)
        prefix = re.sub(r"\W", "_", name.strip("`")) + "_"
        schema = schema or ".".join(outer) or quote(model.spark.catalog.currentDatabase())
    elif schema:
        prefix = "recommend_"
    else:
        path = path or f"{output.path}_work"
    work = Store(model.spark, model.settings.model_copy(update={"path": path, "schema_name": schema}), prefix)
    work.forgotten = model.forgotten
    return work
