"""The manual's examples run, its links lead somewhere, and what is generated from the code is current."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

import swayrec
from docs import generate
from swayrec import cli
from swayrec.settings import Settings
from swayrec.settings.loading import load_settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
FENCED = r"(?ms)^```(\w+)\n(.*?)^```$"


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.deployment
@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(python|sh|yaml)", page.read_text())], ids=name_of
)
def test_the_examples_run_and_print_what_the_page_says(spark, page, tmp_path, monkeypatch, capsys):
    ours = shutil.ignore_patterns("*model", "recommendations*")
    monkeypatch.chdir(
        folder := shutil.copytree(ROOT / "docs" / "film-night", tmp_path / "film-night", ignore=ours)
    )
    monkeypatch.syspath_prepend(folder)
    names, printed = {"__name__": "example"}, ""
    for language, code in re.findall(FENCED, page.read_text()):
        if language == "text":
            assert [line for line in code.splitlines() if line not in printed] == [], printed
            continue
        if file := re.match(r"# (\S+\.(py|yaml))\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        elif language == "csv":
            assert any(each.read_text().startswith(code) for each in folder.glob("*.csv"))
        if language == "yaml":
            Path("example.yaml").write_text(code)
            load_settings("example.yaml")
        for command, *arguments in (
            shlex.split(line, True) for line in code.splitlines() if language == "sh"
        ):
            if command == "python3":  # the README's install and test commands, which .ci/run runs
                continue
            if command == "swayrec":
                cli.task(arguments)
            else:
                assert command == "python"
                subprocess.run([sys.executable, *arguments], check=True)
        printed = capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                target
            )


def test_generated_files_are_current():
    stale = [name_of(file) for file, text in generate.generated().items() if file.read_text() != text]
    assert stale == [], "run python docs/generate.py"


def test_every_setting_is_described():
    schema = Settings.model_json_schema()
    for section in [schema, *schema["$defs"].values()]:
        for name, field in section["properties"].items():
            nested = schema["$defs"].get(field.get("$ref", "").rpartition("/")[2], {})
            assert field.get("description") or nested.get("description"), name


def test_the_schema_takes_our_settings_files_and_refuses_mistakes():
    check = jsonschema.Draft202012Validator(Settings.model_json_schema()).is_valid
    files = [*{*(ROOT / "conf").glob("*.yaml")}, ROOT / "docs" / "film-night" / "config.yaml"]
    assert [
        file.name
        for file in files
        if not check(json.loads(json.dumps(yaml.safe_load(file.read_text()), default=str)))
    ] == []
    assert check(
        {"preferences": {"model": "a:B", "a:B": {"x": 1}, "camf": {"rank": 4}, "attributes": "genre"}}
    )
    for mistake in (
        {"recomend": {}},
        {"recommend": {"k": 0}},
        {"recommend": {"fai": {"weight": 1}}},
        {"preferences": {"modle": "tags"}},
    ):
        assert not check(mistake)


def test_every_public_function_documents_its_parameters_and_result():
    public = [getattr(swayrec, name) for name in swayrec.__all__ if name.islower()]
    assert {function.__name__ for function in public} == {*generate.FUNCTIONS}
    for owner in (swayrec.Model, swayrec.LocalModel):
        assert {name for name in vars(owner) if name[0] != "_"} == {*generate.CLASSES[owner]}
    public += [getattr(owner, name) for owner, names in generate.CLASSES.items() for name in names]
    for function in filter(callable, public):
        signature, text = inspect.signature(function), inspect.getdoc(function)
        assert [name for name in signature.parameters if name != "self" and f"{name}: " not in text] == []
        assert "Returns:" in text or signature.return_annotation is None, function
