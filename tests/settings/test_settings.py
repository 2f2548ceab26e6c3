"""Mistakes in settings, which are all found before Spark starts."""

import subprocess
import sys
from datetime import time

import pytest

import swayrec
from swayrec import SettingsError
from swayrec.cli import main
from swayrec.settings.loading import load_settings

GOOD = "inputs: {choices: {path: plays.csv}}\nmodel: {path: model}\n"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "plays.csv").write_text("user_id,item_id\na,x\n")
    (tmp_path / "config.yaml").write_text(GOOD)
    return tmp_path / "config.yaml"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["fit", "--set", "preferences.modle=tags"],
            "preferences: unknown key 'modle'. Did you mean 'model'?",
        ),
        (["fit", "--set", "recommend.k=0"], "recommend.k: Input should be greater than or equal to 1"),
        (["fit", "--set", "recommend.k=100001"], "less than or equal to 100000"),
        (["fit", "--set", "relevance_lists.depth=deep"], "'deep' is not a depth"),
        (["fit", "--set", "context.timezone=Rome"], "unknown time zone 'Rome'"),
        (["fit", "--set", "context.dimensions.time={}"], "one of swayrec's own columns"),
        (["fit", "--set", "context.dimensions.far.per_item=true"], "`per_item` needs"),
        (["fit", "--set", "inputs.choices.path=gone.csv"], "gone.csv does not exist"),
        (["fit", "--set", "preferences.attributes=[genre]"], "inputs.items is missing"),
        (["fit", "--set", "preferences.model=given"], "inputs.scores is missing"),
        (["fit", "--set", "recommend.explanations.templates.taste='{valeu}'"], "Did you mean 'value'?"),
        (["fit", "--set", "k"], "write it as dotted.key=value"),
        (["recommend"], "inputs.requests is missing"),
        (["recommend"], "output: say where recommendations go"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(config, capsys, arguments, message):
    with pytest.raises(SystemExit) as stopped:
        main([arguments[0], str(config), *arguments[1:]])
    printed = capsys.readouterr()
    assert (stopped.value.code, printed.out) == (2, "")
    assert message in printed.err
    assert "Traceback" not in printed.err
    assert "Starting Spark" not in printed.err


def test_wrong_settings_never_import_spark(config):
    script = (
        "import sys, swayrec\n"
        "try: swayrec.recommend(sys.argv[1])\n"
        "except swayrec.SettingsError: print('pyspark' in sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, config], capture_output=True, text=True).stdout
        == "False\n"
    )


def test_a_config_with_many_mistakes_reports_all_before_spark(config):
    config.with_name("films.csv").write_text("item_id,genres\nx,Drama\n")
    config.write_text(
        "inputs:\n  choices: {path: plays.csv, columns: {user_id: viewer}}\n"
        "  items: {path: films.csv}\n  groups: {path: gone.csv}\n"
        "preferences: {atributes: [genre], smoothing: -1}\nrecommend: {k: many}\nmodle: {path: model}\n"
        "output: {item_columns: [year]}"
    )
    script = "import sys; sys.modules['pyspark'] = None; from swayrec.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "fit", config], capture_output=True, text=True)
    starts = [line.partition(". ")[0] for line in done.stderr.splitlines() if not line.startswith("Map it")]
    assert (done.returncode, sorted(starts)) == (
        2,
        [
            "inputs.choices (plays.csv): no column 'viewer', which `columns` gives for user_id",
            f"inputs.groups: {config.with_name('gone.csv')} does not exist",
            "inputs.items (films.csv): no column 'genre', which preferences.attributes names",
            "inputs.items (films.csv): no column 'year', which output.item_columns names",
            "preferences.smoothing: Input should be greater than 0, not '-1'.",
            "preferences: unknown key 'atributes'",
            "recommend.k: Input should be a valid integer, unable to parse string as an integer, not 'many'.",
            "settings: unknown key 'modle'",
        ],
    )


def test_one_mistake_brings_no_others_with_it(config):
    config.write_text("inputs: {choices: {path: plays.csv, table: t}}\nmodel: {path: m, schema: s}")
    with pytest.raises(SettingsError) as raised:
        swayrec.fit(config)
    assert [line.partition(":")[0] for line in str(raised.value).splitlines()] == ["inputs.choices", "model"]


def test_several_mistakes_are_raised_together():
    with pytest.raises(SettingsError, match=r"(?s)influence\.top_k.*\nrecommend\.method"):
        load_settings({"influence": {"top_k": 0}, "recommend": {"method": "best"}})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_read_as_people_mean_it(config, encoding):
    dimensions = "{slot: {slots: {day: 7:00, night: 20:30}}, kids: {labels: {007: no, 1: café}}, mood: }"
    config.write_text(f"{GOOD}context: {{dimensions: {dimensions}}}\n", encoding, newline="\r\n")
    settings = load_settings(config)
    assert settings.context.dimensions["slot"].slots == {"day": time(7), "night": time(20, 30)}
    assert settings.context.dimensions["kids"].labels == {"007": "no", "1": "café"}
    assert settings.inputs.choices.path == str(config.parent / "plays.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{GOOD}model: {{path: other}}", "'model' is set twice"),
        ("a: [", "not valid YAML"),
        ("- a", "expected YAML"),
    ],
)
def test_a_damaged_file_is_named(config, text, message):
    config.write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_settings(config)


def test_the_default_method_follows_the_model():
    assert load_settings({}).recommend.method == "sway"
    tensor = load_settings({"preferences": {"model": "tensor"}})
    assert (
        tensor.recommend.method == load_settings({}).as_fitted(tensor.fitted()).recommend.method == "ctx_infl"
    )
    assert load_settings({"recommend": {"method": "lm"}}).as_fitted(tensor.fitted()).recommend.method == "lm"


def test_what_to_exclude_and_the_scale_are_checked():
    assert load_settings({}, ["recommend.exclude_chosen=false"]).recommend.exclude_chosen is False
    with pytest.raises(SettingsError, match="give auto, true, group or false, not 'members'"):
        load_settings({"recommend": {"exclude_chosen": "members"}})
    with pytest.raises(SettingsError, match="the lowest rating and then the highest"):
        load_settings({"preferences": {"rating_scale": [5, 1]}})
