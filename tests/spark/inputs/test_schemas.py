import json

import pandas as pd
import pyarrow as pa
import pytest

from swayrec import limits
from swayrec.errors import InputError
from tests.spark.inputs.conftest import parsed, read

HOUR = 3_600_000_000
GROUPS = pa.table({"group_id": [1, 1, 1, 2, None], "user_id": [8, 7, 7, 9, 9]})
GUIDE = """<?xml version="1.0" encoding="UTF-8"?>
<tv>
  <programme start="19700101020000 +0100" stop="19700101020000 +0000" channel="one">
    <title>Café | Bar</title><title>Other</title><category>Food</category><category>Talk</category>
  </programme>
  <programme start="197001010200" channel="one"><title>News</title></programme>
  <programme start="19700101030000" stop="19700101030000" channel="one"><title>Nothing</title></programme>
  <programme start="19700101030000" stop="19700101040000" channel="two"><title/></programme>
</tv>"""


def test_a_dimension_is_never_taken_for_one_of_our_columns(from_text):
    context = {"dimensions": {"Time": {}}}
    choices = from_text("user_id,item_id,Time\nu,i,Weekend\n", context=context)
    assert choices.rows.columns == ["user_id", "item_id", "weight", "context_0"]
    both = from_text("user_id,item_id,Time,time\nu,i,Weekend,3600\n", context=context)
    assert read(both) == [("u", "i", HOUR, 1.0, "Weekend")]
    derived = {"dimensions": {"Time": {"from_time": "weekend"}}}
    requests = from_text("request_id,members,time\nr,u,3600\n", "requests", context=derived)
    assert requests.rows.columns == ["request_id", "members", "time"]


def test_a_derived_dimension_is_a_column_only_in_a_log_without_times(from_text):
    context = {"dimensions": {"day": {"from_time": "weekend"}}}
    content = "user_id,item_id,time,day\nu,i,3600,weekend\n"
    assert from_text(content, context=context).rows.columns == ["user_id", "item_id", "time", "weight"]
    assert read(from_text(content, context=context, columns={"time": None})) == [("u", "i", 1.0, "weekend")]


def test_lists_of_members(from_text):
    content = "members,item_id\nb + a+b+516.0+,i\n\"['c', 'd']\",i\n+,i\n,i\n"
    group_choices = from_text(content, "group_choices", list_separator="+")
    assert read(group_choices, "members") == [(["b", "a", "516"],), (["c", "d"],), "no members", "no members"]


def test_groups_meet_ids_of_another_type(inputs):
    named = pa.table({"request_id": ["r", "s"], "group_id": ["1", "3"], "item_id": ["a", "b"]})
    opened = inputs(frames={"groups": GROUPS, "group_choices": named, "requests": named})
    assert set(map(str, read(opened.get("groups")))) == {"(1, [7, 8])", "(2, [9])", "no group_id"}
    assert read(opened.get("group_choices")) == [("1", [7, 8], "a", 1.0), "group_id is not in groups"]
    assert read(parsed(opened.get("requests"))) == [("r", "1", [7, 8]), ("s", "3", [])]
    with pytest.raises(InputError, match=r"inputs\.groups must list"):
        inputs(frames={"group_choices": named}).get("group_choices")


def test_a_request_lists_members_or_names_a_group(inputs):
    opened = inputs(frames={"groups": GROUPS}, requests={"columns": {"request_id": "id", "time": "at"}})
    frame = pd.DataFrame({"id": [1, 2, 3], "group_id": [2, None, None], "members": [None, ["u"], None]})
    assert read(parsed(opened.requests_from(frame)), "request_id", "members") == [
        (1, ["9"]),
        (2, ["u"]),
        "no members",
    ]
    assert not opened.has("requests")


def test_requests_with_filters_and_a_value_for_each_candidate(from_text):
    content = (
        "request_id,members,time,until,candidates,exclude,distance\n"
        "a,u,,,y|x|y,,near||far\nb,u,,,x|y,z,near\nc,u,,,,,\nd,u,,,x|y|z,,near|far\ne,u,7200,3600,,,\n"
    )
    context = {"dimensions": {"mood": {}, "distance": {"per_item": True}}}
    requests = parsed(from_text(content, "requests", context=context), context)
    assert "context_0" not in requests.rows.columns
    assert read(requests, "candidates", "exclude", "context_1") == [
        (["y", "x", "y"], None, ["near", None, "far"]),
        (["x", "y"], ["z"], ["near", "near"]),
        (None, None, None),
        "distance does not have one value for each candidate",
        "until is before time",
    ]


def test_a_test_row_may_be_one_user(inputs):
    table = pa.table({"user_id": [4], "item_id": [5], "candidates": [[5, None, 6]]})
    assert read(inputs(frames={"test": table}).get("test")) == [([4], [5, 6], 5, 1.0)]


def test_attributes_are_lists_without_empty_values(inputs):
    table = pa.table(
        {"item_id": [1, 2], "tags": ["NA| a||a", None], "Year": [1999.0, None], "c": [["x", ""], []]}
    )
    items = inputs(
        None, ["tags", "year", "cast", "item_id"], {"items": table}, items={"columns": {"cast": "c"}}
    )
    assert read(items.get("items")) == [(1, ["NA", "a"], ["1999"], ["x"], ["1"]), (2, [], [], [], ["2"])]


def test_windows(from_text):
    content = "item_id,start,end\na,0,3600\nb,,3600\nc,,\nd,3600,3600\ne,7200,3600\n"
    expected = [("a", 0, HOUR), ("b", None, HOUR), ("c", None, None), "end is before start"]
    assert read(from_text(content, "availability")) == expected
    with pytest.raises(InputError, match="no column 'end'"):
        from_text("item_id,start,stop\na,0,1\n", "availability")
    assert read(from_text("item_id,start\na,0\n", "availability", columns={"end": None})) == [("a", 0, None)]


def test_users_keep_their_traits(inputs, spark):
    users = inputs(frames={"users": spark.createDataFrame([(30.0, 1, "x")], ["a.ge", "user_id", "b`"])}).get(
        "users"
    )
    assert (users.traits, read(users)) == (("a.ge", "b`"), [(1, "30", "x")])


def test_an_xmltv_guide(from_text):
    items = from_text(GUIDE, "items", "guide.xml", attributes=["channel", "genre", "title"])
    assert read(items)[:2] == [
        ("one/Café | Bar", ["one"], ["Food", "Talk"], ["Café | Bar"], ["Café | Bar"]),
        ("one/News", ["one"], [], ["News"], ["News"]),
    ]
    windows = read(from_text(GUIDE.replace("020000 +0100", "010000 +0100"), "availability", "guide.xml"))
    assert windows == [("one/Café | Bar", 0, 2 * HOUR), ("one/News", 2 * HOUR, 3 * HOUR), "no item_id"]
    with pytest.raises(InputError, match="not well-formed"):
        from_text(GUIDE[:200], "items", "guide.xml")


def test_one_log_holds_lone_and_group_choices(inputs):
    rows = [
        (1, "a", "x", 0, 600, "sofa"),
        (2, "b", "x", 3900, 4200, "bed"),
        (2, "a", "x", 3600, 4500, "sofa"),
        (2, "c", "x", 3600, 3610, "sofa"),  # only passes through
        (2, "d", "x", 3600, 0, "sofa"),
        (3, "b", "y", 0, 200, "bed"),
        (3, "b", "y", 300, 500, "bed"),
        (None, "a", "z", 0, 200, "bed"),
        (None, "b", "z", 0, 200, "bed"),
        (4, None, "z", 0, 200, "bed"),
    ]
    log = pd.DataFrame(rows, columns=["choice_id", "user_id", "item_id", "start", "end", "place"])
    opened = inputs({"dimensions": {"place": {}}}, frames={"log": log}, min_weight=180)
    assert set(read(opened.get("choices"))) == {
        ("a", "x", 0, 600.0, "sofa"),
        ("c", "x", HOUR, 10.0, "sofa"),
        ("b", "y", 0, 400.0, "bed"),
        ("a", "z", 0, 200.0, "bed"),
        ("b", "z", 0, 200.0, "bed"),
        "no user_id",
    }
    together = opened.get("group_choices")
    assert read(together) == ["end is before start", (["a", "b"], "x", HOUR, 600.0, "sofa")]
    assert [json.loads(reject.row)["user_id"] for reject in together.rejects.collect()] == ["d"]


def test_limits_stop_the_job(inputs):
    crowd = range(limits.GROUP_SIZE + 1)
    by_rows = pd.DataFrame({"group_id": 1, "choice_id": 1, "user_id": crowd, "item_id": 1})
    opened = inputs(frames={"groups": by_rows, "log": by_rows})
    for name in ("groups", "group_choices"):
        with pytest.raises(InputError, match="more than 10,000 members in 1 row"):
            read(opened.get(name))
    with pytest.raises(InputError, match="more than 10,000 members"):
        read(parsed(opened.requests_from(pa.table({"request_id": [1], "members": [list(crowd)]}))))
    with pytest.raises(InputError, match="more than 1,000,000 values of exclude"):
        read(
            parsed(
                opened.requests_from(
                    pa.table({"request_id": [1], "members": [[1]], "exclude": [[1] * (limits.LIST_CELL + 1)]})
                )
            )
        )
