"""What `swayrec.evaluate` returns."""

from dataclasses import dataclass

import pyarrow as pa

from swayrec.evaluation.findings import Findings
from swayrec.evaluation.terminal import as_text


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Prints as a short table, and shows as the whole report in a notebook."""

    findings: Findings
    html: str
    location: str

    @property
    def verdict(self) -> str:
        return self.findings.verdict

    @property
    def tables(self) -> dict[str, pa.Table]:
        return self.findings.tables

    def __repr__(self) -> str:
        return f"{as_text(self.findings)}\n{self.location}"

    def _repr_html_(self) -> str:
        return self.html
