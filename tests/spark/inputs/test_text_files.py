import gzip
import json

import pytest

from swayrec.errors import InputError
from tests.spark.inputs.conftest import parsed, read

CLEAN = 'user_id,item_id,weight\n007,Café,1250.5\nNA,"a, ""b""",3\n'
ROWS = [("007", "Café", 1250.5), ("NA", 'a, "b"', 3.0)]
BODY = CLEAN.partition("\n")[2]
FILLER = "user_id,item_id\n" + "u,i\n" * 30

FORMS = {
    "clean": (CLEAN, {}),
    "semicolons": ('user_id;item_id;weight\n007;Café;1.250,5\nNA;"a, ""b""";3\n', {}),
    "tabs": ('user_id\titem_id\tweight\n007\tCafé\t1250,5\nNA\ta, "b"\t3\n', {}),
    "spaces": ('user_id item_id weight\n007 Café 1250.5\nNA "a, ""b""" 3\n', {}),
    "long separator": ('user_id::item_id::weight\n007::Café::1250.5\nNA::a, "b"::3\n', {"separator": "::"}),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "gzip": (gzip.compress(CLEAN.encode()), {"file": "data.CSV.gz"}),
    "empty rows": (CLEAN.replace("\nNA", "\n\n  \n,,\nNA") + ",,,,\n", {}),
    "title": ("Viewing report\nMade by,export,2013,v2\n\n" + CLEAN, {}),
    "no header": ("\ufeff" + BODY, {"names": ["user_id", "item_id", "weight"]}),
    "header spelling": (" User ID , ITEM_ID,Weight \n" + BODY, {}),
    "odd names": ("a.b,`c` d,e\n" + BODY, {"columns": {"user_id": "a.b", "item_id": "`c` d", "weight": "E"}}),
    "backslashes": (CLEAN.replace('""b""', r"\"b\""), {"escape": "\\"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "glob characters": (CLEAN, {"file": "a [1] {b} 5%/data.csv"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(from_text, form):
    content, settings = FORMS[form]
    assert read(from_text(content, **settings)) == ROWS


def test_line_breaks_in_quotes(from_text):
    content = '\ufeff"user_id","item_id"\r\nu,"two\r\nlines"\r\nv,i,extra\r\n'
    assert read(from_text(content)) == [("u", "two\nlines", 1.0), "more or fewer cells than columns"]


def test_a_stray_quote_does_not_swallow_rows(from_text):
    content = 'user_id,item_id\nu,"12 inch\nv,i\n'
    with pytest.raises(InputError, match=r"(?s)quote on line 2 of data.csv.*quote: null"):
        from_text(content)
    assert read(from_text(content, quote=None), "item_id") == [('"12 inch',), ("i",)]


def test_a_windows_encoding(from_text):
    content = "user_id,item_id\nu,Café “€”\n".encode("cp1252")
    with pytest.raises(InputError, match=r"(?s)inputs.choices \(data.csv\): line 2 .*encoding: cp1252"):
        from_text(content)
    assert read(from_text(content, encoding="cp1252")) == [("u", "Café “€”", 1.0)]
    with pytest.raises(InputError, match="Convert the file to UTF-8"):
        from_text(FILLER, encoding="shift_jis")


@pytest.mark.usefixtures("short_heads")
def test_trouble_deep_in_a_large_file(from_text):
    with pytest.raises(InputError, match=r"(?s)do not decode in 1 row.*encoding:"):
        read(from_text(FILLER.encode() + b"u,caf\xe9\n"))
    broken = FILLER + 'u,"two\nlines"\n'
    with pytest.raises(InputError, match="multiline: true"):
        read(from_text(broken))
    assert read(from_text(broken, multiline=True))[-1] == ("u", "two\nlines", 1.0)


def test_ragged_rows_are_rejected_whichever_columns_are_used(from_text):
    choices = from_text("user_id,item_id,note\nu,a,x\nv,b,c,x\nw,d\n,e,x\n")
    assert [row.item_id for row in choices.rows.select("item_id").collect()] == ["a"]
    rejects = choices.rejects.collect()
    assert all(reject.source.endswith("/data.csv") for reject in rejects)
    assert [(reject.reason, json.loads(reject.row)) for reject in rejects] == [
        ("more or fewer cells than columns", {"line": "v,b,c,x"}),
        ("more or fewer cells than columns", {"line": "w,d"}),
        ("no user_id", {"item_id": "e", "note": "x"}),
    ]


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_folder_of_unlike_files(inputs, tmp_path, scheme):
    files = {"room=01": "user_id,item_id\nu,a\n", "room=02": "Export\nITEM_ID;user_id;other\nb;v;x\n"}
    for folder, content in files.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part.csv").write_text(content)
    (tmp_path / "_SUCCESS").write_text("done")
    opened = inputs({"dimensions": {"room": {}}}, choices={"path": f"{scheme}{tmp_path}"})
    assert read(opened.get("choices")) == [("u", "a", 1.0, "01"), ("v", "b", 1.0, "02")]


def test_json_lines_and_arrays(from_text):
    records = [{"request_id": 1, "members": [7, "007"]}, {"request_id": "b", "members": "u|v"}]
    expected = [("1", ["7", "007"]), ("b", ["u", "v"])]
    lines = "\n".join(map(json.dumps, records)) + "\n{broken\n"
    assert read(parsed(from_text(lines, "requests", "r.jsonl"))) == [*expected, "not a JSON object"]
    assert read(parsed(from_text(json.dumps(records, indent=1), "requests", "r.json"))) == expected


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (
            "user_no,item_id\n1,2\n",
            {},
            r"no column 'user_id'. It has: user_no, item_id.\n.*{user_id: user_no}",
        ),
        ("1,2\n3,4\n", {}, r"names: \["),
        ("1,2\n", {"names": ["user_id", "item_id", "weight"]}, "the 3 columns in `names`"),
        (CLEAN, {"columns": {"time": "when"}}, "no column 'when'"),
        (CLEAN, {"columns": {"wieght": "plays"}}, "Did you mean 'weight'"),
        (CLEAN, {"columns": {"plays": "weight"}}, "{weight: plays}"),
        ("user_id,item_id,item_id\n1,2,3\n", {}, "could each be item_id"),
        (CLEAN, {"context": {"dimensions": {"mood": {}}}}, "no column 'mood'"),
        (CLEAN, {"context": {"dimensions": {"day": {"from_time": "weekend"}}}}, "no column 'time'"),
        ("", {}, "empty"),
        (b"PK\x03\x04...", {"file": "data.xlsx"}, "workbook"),
        (CLEAN.encode("utf-16-le"), {}, "encoding: utf-16"),
    ],
)
def test_a_message_names_the_cause(from_text, content, settings, message):
    with pytest.raises(InputError, match=message):
        from_text(content, **settings)


def test_a_missing_path_or_table(inputs, tmp_path):
    with pytest.raises(InputError, match=r"inputs\.items: .*absent\.csv does not exist"):
        inputs(items={"path": tmp_path / "absent.csv"}).get("items")
    with pytest.raises(InputError, match=r"inputs\.items \(no such; table\).*cannot be found"):
        inputs(items={"table": "no such; table"}).get("items")


def test_a_damaged_parquet_file(from_text):
    with pytest.raises(InputError, match=r"inputs\.choices \(log\.parquet\).*is not a [Pp]arquet file"):
        from_text(CLEAN, file="log.parquet")
