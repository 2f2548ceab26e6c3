# Databricks notebook source
# MAGIC %md
# MAGIC # Which method should we use?
# MAGIC `swayrec.evaluate` holds out choices, fits on the rest, and checks each method's lists against what groups
# MAGIC really chose. It leaves the published model alone. Give `config` the path of your settings, or leave it
# MAGIC empty for a simulated TV panel.

# COMMAND ----------

import swayrec
from swayrec.notebook import Notebook
from swayrec.simulate.tv import SLOTS, TIMEZONE, Panel

notebook = Notebook(globals())
config = notebook.widget("config", "")
schema = notebook.widget("schema", "swayrec_methods")

if config:
    evaluation = swayrec.evaluate(config)
else:
    panel = Panel(users=200, days=42, channels=12)
    choices, group_choices = panel.logs()
    settings = {
        "context": {"timezone": TIMEZONE, "dimensions": {"time_slot": {"slots": SLOTS}}},
        "preferences": {"model": "tensor", "attributes": ["channel", "genre"]},
        "evaluate": {
            "methods": ["ctx_infl", "infl", "avg", "lm", "ms"],
            "k": [1, 3],
            "output": {"schema": schema},
        },
    }
    evaluation = swayrec.evaluate(
        settings,
        choices=choices,
        group_choices=group_choices,
        items=panel.items(),
        availability=panel.availability(),
    )

# COMMAND ----------

notebook.show(evaluation)

# COMMAND ----------

# MAGIC %md
# MAGIC ## The figures behind the report
# MAGIC Each is also a Delta table in the evaluation's output.

# COMMAND ----------

metrics = evaluation.tables["metrics"].to_pandas().query("slice == 'all' and feedback == 'any'")
notebook.show(
    metrics[["model", "method", "k", "recall", "ndcg", "mrr"]].sort_values(
        ["k", "recall"], ascending=[True, False]
    )
)
