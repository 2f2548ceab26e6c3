"""`search: auto` in the recommend job, where lists must be read from Delta. The simulated Last.fm catalogue."""

import pyarrow.parquet as pq

import swayrec
from swayrec.spark.session import spark_session
from tests.benchmarks.logs import music_settings
from tests.benchmarks.timing import Ratio, note, timed
from tests.simulate.music import Library

LIBRARY, DEPTH = (
    Library(users=40_000),
    4000,
)  # so deep that the threshold algorithm mostly ends within the lists


def compare(label, config, folder, count, method):
    pq.write_table(LIBRARY.requests(count), folder / "requests.parquet")
    model = swayrec.load(
        config | {"inputs": config["inputs"] | {"requests": {"path": folder / "requests.parquet"}}}
    )
    model.write_recommendations(LIBRARY.requests(600), batch="warm", method=method, search="ta")
    seconds = {
        search: timed(
            lambda search=search: model.write_recommendations(batch=search, method=method, search=search)
        )[0]
        for search in ("ta", "scan", "auto")
    }
    rows = spark_session().read.format("delta").load(str(config["output"]["path"])).where("batch != 'warm'")
    assert rows.select("request_id", "rank", "item_id").distinct().count() == 20 * count
    note(f"{label}: " + ", ".join(f"{search} {spent:.1f} s" for search, spent in seconds.items()))
    better = min(("ta", "scan"), key=seconds.get)
    return Ratio(
        f"auto, job, {label}, {count:,} requests",
        f"search: {better}",
        seconds["auto"],
        seconds[better],
        1 / 1.2,
    )


def run(folder):
    for cosine, label in {True: "tags", False: "cosine: false"}.items():
        config = music_settings(folder / str(cosine), LIBRARY, DEPTH)
        config["preferences"]["cosine"] = cosine
        swayrec.fit(config)
        yield compare(label, config, folder, 100_000, "avg")
        for method in ("lm", "ms") if cosine else ():
            yield compare(f"{label}, {method}", config, folder, 4000, method)
