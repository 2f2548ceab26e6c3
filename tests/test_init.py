"""From raw files to a list with titles."""

import json
import shlex

import pandas as pd
import pytest

from swayrec import InputError, SettingsError, cli
from swayrec.init import samples
from swayrec.init.config import write_config
from swayrec.preflight import checked_settings


@pytest.fixture
def init(tmp_path):
    def run(files, **options):
        for name, text in files.items():
            if text is not None:
                (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        said = write_config([tmp_path / name for name in files], tmp_path / "config.yaml", **options)
        return checked_settings("fit", tmp_path / "config.yaml"), said

    return run


@pytest.mark.parametrize(
    ("first", "telling", "expected"),
    [
        ("01/03/2024 20:30", "23/03/2024 8:30", "d/M/yyyy[ H:mm[:ss]]"),
        ("3/1/24", "3/23/24", "M/d/yy"),
        ("1.3.2024 8:30 PM", "13.3.2024 8:30 AM", "d.M.yyyy[ h:mm[:ss] a]"),
        ("20240301", "20240323", "yyyyMMdd"),
        ("1 Mar 2024", "23 Mar 2024", None),
    ],
)
def test_the_order_of_day_and_month_is_seen_however_late(init, monkeypatch, first, telling, expected):
    monkeypatch.setattr(samples, "ROWS", 10)
    settings, _ = init({"log.csv": "User;Film;Date\n" + f"ann;a;{first}\n" * 50 + f"bob;b;{telling}\n"})
    assert settings.inputs.choices.columns == {"user_id": "User", "item_id": "Film", "time": "Date"}
    assert settings.inputs.choices.time_format == expected


def test_an_order_that_cannot_be_seen_is_asked_for_and_not_guessed(init):
    settings, said = init({"log.csv": "user_id,item_id,time\nann,a,01/02/2024\n"})
    assert settings.inputs.choices.columns == {"time": None}
    assert "Is it  time_format: d/M/yyyy  or  time_format: M/d/yyyy" in said


def test_files_with_no_header(init):
    films = "1::Café Day (1995)::Comedy|Drama\n2::Star Boats (1980)::Drama\n3::A B::Drama\n4::C D::Drama\n"
    films += "5::E F::Comedy\n6::G H::Comedy\n"
    ratings = "1::1::5::978300760\n1::2::3::978300761\n2::2::4::978300762\n"
    files = {
        "movies.dat": films.encode("latin-1"),
        "ratings.dat": ratings,
        "README": "Some words\nand more of them\n",
    }
    settings, said = init(files, encoding="latin-1")
    assert settings.inputs.choices.names == ["user_id", "item_id", "weight", "time"]
    assert (settings.inputs.items.names[:2], settings.attributes) == (["item_id", "title"], ["column_3"])
    assert "Left out README" in said


def test_groups_requests_and_nested_fields(init, tmp_path):
    pd.DataFrame({"members": [["ann", "bob"]], "movieId": [10]}).to_parquet(tmp_path / "together.parquet")
    watched = {"id": 1, "user": "ann", "watched_at": "2024-02-01T20:00:00Z", "movie": {"ids": {"trakt": 10}}}
    files = {
        "h.json": json.dumps([watched]),
        "together.parquet": None,
        "r.csv": 'request_id,members\n1,"ann,bob"\n',
    }
    inputs = init(files)[0].inputs
    assert inputs.choices.columns == {"user_id": "user", "item_id": "movie.ids.trakt", "time": "watched_at"}
    assert (inputs.group_choices.columns, inputs.requests.list_separator) == ({"item_id": "movieId"}, ",")


def test_one_export_for_each_person(init, tmp_path):
    for name in ("ann", "bob"):
        (folder := tmp_path / "history" / f"user_id={name}").mkdir(parents=True)
        (folder / "plays.json").write_text(
            '[{"endTime": "2024-03-14 20:30", "trackName": "Tide", "msPlayed": 9000}]'
        )
    assert init({"history": None})[0].inputs.choices.columns == {
        "item_id": "trackName",
        "time": "endTime",
        "weight": "msPlayed",
    }


@pytest.mark.parametrize(("tagged", "attributes"), [("a", []), ("ab", ["tag"])])
def test_a_log_of_tags_is_the_catalogue_only_if_it_loses_no_items(init, tagged, attributes):
    tags = "user,artistID,tag\n" + "".join(f"ann,{item},rock\n" for item in tagged)
    assert (
        init({"tags.csv": tags, "plays.csv": "user,artistID,plays\nann,a,3\nann,b,4\n"})[0].attributes
        == attributes
    )


def test_names_stay_text_and_nothing_is_overwritten(init, tmp_path):
    odd = "x: {y} #\nid"
    files = {"a: [b] #.csv": f'user_id,"{odd}"\nann,a\n'}
    assert init(files)[0].inputs.choices.columns == {"item_id": odd}
    with pytest.raises(SettingsError, match="exists already"):
        init(files)


def test_files_with_no_log_among_them(init, tmp_path):
    with pytest.raises(InputError, match=r"films\.csv has: id, title"):
        init({"films.csv": "id,title\n1,Up\n"})
    assert not (tmp_path / "config.yaml").exists()


@pytest.mark.parametrize(
    ("folder", "learned", "listed"),
    [
        ("movielens-small", "ratings of 0.5 to 5 from 'rating'", "(19"),
        pytest.param("lastfm-2k", "from 'weight'", "Because", marks=pytest.mark.deployment),
        pytest.param("depaulmovie", "ratings of 1 to 5", " tt", marks=pytest.mark.deployment),
        pytest.param("foursquare-saopaulo", "group choices", "Because", marks=pytest.mark.deployment),
    ],
)
def test_the_commands_that_init_gives_print_a_list(
    spark, real_data, tmp_path, monkeypatch, capsys, folder, learned, listed
):
    monkeypatch.chdir(tmp_path)
    cli.task(["init", *map(str, (real_data / folder).iterdir())])
    fit, recommend = (shlex.split(line)[1:] for line in capsys.readouterr().out.splitlines()[-2:])
    cli.task(fit)
    assert learned in capsys.readouterr().out
    cli.task(recommend)
    printed = capsys.readouterr()
    assert [line.split()[0] for line in printed.out.splitlines() if line[1:2].isdigit()] == [
        *map(str, range(1, 11))
    ]
    assert listed in printed.out
    assert "no rows of" not in printed.err
    assert not (tmp_path / "recommendations").exists()
