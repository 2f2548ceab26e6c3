"""The OpenAPI description as a page. FastAPI's own would run scripts from an outside host."""

from typing import Any

from jinja2 import Environment, PackageLoader


def docs_page(openapi: dict[str, Any]) -> str:
    environment = Environment(loader=PackageLoader("swayrec.web", "."), autoescape=True, trim_blocks=True)
    environment.filters["kind"] = _kind
    return environment.get_template("api_docs.html").render(api=openapi)


def _kind(schema: dict[str, Any]) -> str:
    """A JSON Schema's type, in a few words."""
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(_kind(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return " or ".join(map(repr, schema["enum"]))
    if schema.get("type") == "array":
        return f"[{_kind(schema['items'])}]"
    most = schema.get("maximum")
    return schema.get("type", "anything") + (f" up to {most:,g}" if most else "")
