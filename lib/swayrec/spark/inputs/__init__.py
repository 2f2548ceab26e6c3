"""Users' tables and files, read into swayrec's own columns with the bad rows marked."""

from swayrec.spark.inputs.input import Input, NotAppendOnly
from swayrec.spark.inputs.inputs import Inputs

__all__ = ["Input", "Inputs", "NotAppendOnly"]
