"""Write the settings reference, the Python reference and the JSON Schema from the package's own descriptions."""

import inspect
import json
import re
from pathlib import Path

import swayrec
from swayrec.learning.features import Features
from swayrec.learning.sample import Sample
from swayrec.settings import Settings
from swayrec.testing import Contract

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Written by docs/generate.py from the docstrings. Change those, and run it again. -->\n"
SETTINGS = """# Settings

One YAML file serves all commands, and a dict of the same shape serves in Python. An unknown key is an error. Relative paths
start at the file's folder. [conf/](../../conf) has examples for seven public data sets.

`context`, `min_weight`, `preferences`, `influence` and `relevance_lists` are stored with a model, and it is always served by
the stored ones. A change to them takes effect at the next `fit` or `update`.

For completion and checks in an editor, save the JSON Schema with `swayrec schema > settings.schema.json`, and start your file
with `# yaml-language-server: $schema=settings.schema.json`.
"""
PYTHON = """# Python

```python
import pandas
import swayrec

model = swayrec.fit("config.yaml")  # the tutorial's film club
model.recommend(pandas.DataFrame({"request_id": [1], "members": [["ann", "bob"]]}), k=3).show()
print(model.local().recommend(["ann", "bob"], k=3).to_pandas())
```

The active SparkSession is used as it is. With none, a [local one](../guides/databricks.md#the-local-session) is started.
"""
FUNCTIONS = [
    "fit",
    "update",
    "load",
    "recommend",
    "evaluate",
    "dry_run",
    "status",
    "rollback",
    "forget",
    "load_local",
    "compile_kernels",
]
MODEL_HOOKS = ["item_vectors", "learn_items", "train", "row_weights", "taste", "normalise"]
CLASSES = {
    swayrec.Model: [
        *("recommend", "write_recommendations", "local", "export", "similar"),
        *("summary", "preferences", "influences", "relevance_lists"),
    ],
    swayrec.LocalModel: ["recommend", "recommend_batch", "similar"],
    swayrec.Method: ["combine"],
    swayrec.PreferenceModel: [*MODEL_HOOKS, "describe_features", "value_features"],
    swayrec.Training: ["sum_over_rows", "on_sample", "latest_time"],
    Sample: [],
    Features: [],
    swayrec.Section: [],
    Contract: [],
}
ESCAPED_BAR = r"\|"
_KINDS = {"integer": "a whole number", "number": "a number", "boolean": "true or false", "string": "text"}
_KINDS |= {"array": "a list", "object": "a mapping", "date-time": "a time", "date": "a date"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "up to", "exclusiveMaximum": "and under"}


def values_of(field: dict) -> str:
    """What a setting may be, in words."""
    if [each.get("type") for each in field.get("anyOf", ())][:2] == ["array", "string"]:
        return "one value or a list"
    if "anyOf" in field:
        return ", or ".join(values_of(each) for each in field["anyOf"] if each.get("type") != "null")
    if options := field.get("enum", [field["const"]] if "const" in field else []):
        return ", ".join(f"`{option}`" for option in options)
    bounds = (f"{word} {field[key]:,}" for key, word in _BOUNDS.items() if key in field)
    return " ".join([_KINDS.get(field.get("format")) or _KINDS[field["type"]], *bounds])


def settings_page(schema: dict) -> str:
    """A table for each section. One that stands in several places is described at the first."""
    tables, anchors = [], {}

    def describe(path: str, section: dict) -> None:
        tables.append(rows := [f"\n## {path or 'The top level'}\n"])
        rows += ["| Setting | Values | Default | Meaning |", "|---|---|---|---|"]
        for name, field in section["properties"].items():
            shared = re.search(r'"#/\$defs/([^"]+)"', json.dumps(field))
            inner = schema["$defs"][shared[1]] if shared else field
            meaning = " ".join(field.get("description", inner.get("description", "")).split())
            default, values = field.get("default"), ""
            if "properties" in inner:
                key = shared[1] if shared else name
                place = f"{path}.{name}".strip(".") + (".NAME" if name == "dimensions" else "")
                place = "inputs.NAME" if path == "inputs" else place
                if key not in anchors:
                    anchors[key] = place.replace(".", "").lower()
                    describe(place, inner)
                default, values = None, f"[a section](#{anchors[key]})"
            shown = default if isinstance(default, str) else json.dumps(default)
            cells = (
                f"`{name}`",
                values or values_of(field),
                f"`{shown}`" * (default not in (None, [], {})),
                meaning,
            )
            rows.append(f"| {' | '.join(cell.replace('|', ESCAPED_BAR) for cell in cells)} |")

    describe("", schema)
    return NOTICE + SETTINGS + "".join("\n".join(rows) + "\n" for rows in tables)


def prose(documented: object) -> str:
    """A docstring, with its Args, Returns, Raises and Attributes as lists."""
    parts = []
    for paragraph in inspect.getdoc(documented).split("\n\n"):
        heading, _, body = paragraph.partition(":\n")
        if heading == "Returns":
            paragraph = f"**Returns:** {' '.join(body.split())}"
        elif heading in ("Args", "Raises", "Attributes"):
            entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n {4}(?! )", body))
            listed = "\n".join(f"- `{name}`: {text}" for name, text in entries)
            paragraph = listed if heading == "Args" else f"**{heading}:**\n\n{listed}"
        parts.append(paragraph)
    return "\n\n".join(parts)


def entry(owner: str, name: str, member: object) -> str:
    call = ""
    if callable(member):
        parameters = inspect.signature(member).parameters.values()
        plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
        call = str(inspect.Signature(plain))
    return f"### {owner}.{name}\n\n`{name}{call}`\n\n{prose(member)}"


def python_page() -> str:
    parts = ["## Jobs", *(entry("swayrec", name, getattr(swayrec, name)) for name in FUNCTIONS)]
    for owner, members in CLASSES.items():
        name = owner.__name__
        home = "swayrec" if name in swayrec.__all__ else owner.__module__
        parts += [f"## {name}", f"`{home}.{name}`", prose(owner)]
        parts += [entry(name, member, getattr(owner, member)) for member in members]
    errors = [swayrec.SwayrecError, *swayrec.SwayrecError.__subclasses__()]
    parts += ["## Errors", "\n".join(f"- `swayrec.{error.__name__}`: {error.__doc__}" for error in errors)]
    return NOTICE + PYTHON + "\n" + "\n\n".join(parts) + "\n"


def generated() -> dict[Path, str]:
    schema = Settings.model_json_schema()
    return {
        ROOT / "conf" / "settings.schema.json": json.dumps(schema, indent=2) + "\n",
        ROOT / "docs" / "reference" / "settings.md": settings_page(schema),
        ROOT / "docs" / "reference" / "python.md": python_page(),
    }


if __name__ == "__main__":
    for file, text in generated().items():
        file.write_text(text, encoding="utf-8")
