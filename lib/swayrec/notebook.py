"""What lets one notebook run both on Databricks and as plain Python."""

import sys
from collections.abc import Sequence
from typing import Any

from swayrec.spark.session import spark_session


class Notebook:
    """Pass it the notebook's `globals()`. Off Databricks, widgets are NAME=VALUE arguments and output is text."""

    def __init__(self, names: dict[str, Any]) -> None:
        self.spark = spark_session()
        self._dbutils, self._display = names.get("dbutils"), names.get("display")

    def widget(self, name: str, default: str, choices: Sequence[str] = ()) -> str:
        """A notebook's parameter.

        Args:
            name: The widget's name.
            default: Its value unless the user gives another.
            choices: The values of a drop-down list. With none, it is a text box.

        Returns:
            The value.
        """
        if self._dbutils is None:
            given = dict(argument.split("=", 1) for argument in sys.argv[1:] if "=" in argument)
            return given.get(name, default)
        if choices:
            self._dbutils.widgets.dropdown(name, default, list(choices))
        else:
            self._dbutils.widgets.text(name, default)
        return self._dbutils.widgets.get(name)

    def show(self, result: Any) -> None:
        """Display a result.

        Args:
            result: A Spark or pandas DataFrame, or an evaluation.
        """
        if self._display:
            self._display(result)
        elif hasattr(type(result), "sparkSession"):
            result.show(truncate=False)
        else:
            print(result.to_string(index=False) if hasattr(result, "to_string") else result)
