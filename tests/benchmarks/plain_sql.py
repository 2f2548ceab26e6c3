"""Tensor preferences and Eq. 2 for the TV shape in plain Spark SQL, with integer keys and broadcast joins."""

from swayrec.simulate.tv import SLOTS, TIMEZONE

_SLOT = " + ".join(f"int(minute >= {int(start[:2]) * 60 + int(start[3:])})" for start in SLOTS.values())
_IN_CONTEXT = f"""
    SELECT *, 1 + int((days + 3) % 7 >= 5) * 8 + ({_SLOT}) % 8 AS context FROM (
        SELECT *, local DIV 1440 AS days, local % 1440 AS minute FROM (
            SELECT *, unix_seconds(from_utc_timestamp(time, '{TIMEZONE}')) DIV 60 AS local FROM {{log}}))"""


def _register(spark, folder, *names):
    for name in names:
        spark.read.parquet(str(folder / name)).createOrReplaceTempView(name)
    spark.sql(
        "CREATE OR REPLACE TEMP VIEW combinations AS "
        "SELECT item_id, dense_rank() OVER (ORDER BY channel, genre) AS combination FROM items"
    )


def tensor(spark, folder):
    """Sums by user, context (0 is the universal one) and combination. Like swayrec, it divides when serving."""
    _register(spark, folder, "choices", "items")
    spark.sql(f"""
        WITH in_context AS (
            SELECT /*+ BROADCAST(c) */ user_id, context, combination, sum(weight) AS weight
            FROM (SELECT user_id, context, item_id, weight FROM ({_IN_CONTEXT.format(log="choices")})
                  DISTRIBUTE BY user_id)
            JOIN combinations c USING (item_id) GROUP BY ALL)
        SELECT user_id, explode(array(0, context)) AS context, combination, weight FROM in_context
    """).groupBy("user_id", "context", "combination").sum("weight").toDF(
        "user_id", "context", "combination", "weight"
    ).write.format("delta").mode("overwrite").save(str(folder / "sql_tensor"))
    return spark.read.format("delta").load(str(folder / "sql_tensor"))


def influences(spark, folder):
    """Eq. 2 at K = 1, with ties shared, from the table that `tensor` wrote."""
    _register(spark, folder, "group_choices", "items", "availability")
    spark.read.format("delta").load(str(folder / "sql_tensor")).createOrReplaceTempView("tensor")
    spark.sql(f"""
        WITH on_air AS (  -- programmes start and end on the half hour
            SELECT /*+ BROADCAST(c) */ tick, collect_list(combination) AS offered
            FROM (SELECT item_id,
                    explode(sequence(unix_seconds(start) DIV 1800, unix_seconds(end) DIV 1800 - 1)) AS tick
                  FROM availability)
            JOIN combinations c USING (item_id) GROUP BY tick),
        scores AS (SELECT (user_id * 32 + context) * 4096 + combination AS key, weight FROM tensor),
        known AS (SELECT DISTINCT user_id, context FROM tensor),
        members AS (
            SELECT user_id, explode(array(0, context)) AS context, item_id, unix_seconds(time) DIV 1800 AS tick
            FROM (SELECT explode(members) AS user_id, * FROM ({_IN_CONTEXT.format(log="group_choices")}))),
        judged AS (
            SELECT /*+ BROADCAST(c, k, a, s) */ monotonically_increasing_id() AS choice, user_id, context,
                coalesce(s.weight, 0) AS own, offered
            FROM (SELECT * FROM members DISTRIBUTE BY user_id) JOIN known k USING (user_id, context)
            JOIN combinations c USING (item_id) JOIN on_air a USING (tick)
            LEFT JOIN scores s ON key = (user_id * 32 + context) * 4096 + combination),
        others AS (
            SELECT /*+ BROADCAST(s) */ user_id, context, choice,
                count_if(coalesce(weight, 0) > own) AS above, count_if(coalesce(weight, 0) = own) AS level
            FROM (SELECT choice, user_id, context, own, explode(offered) AS rival FROM judged)
            LEFT JOIN scores s ON key = (user_id * 32 + context) * 4096 + rival GROUP BY ALL)
        SELECT user_id, context, sum(if(above = 0, 1 / level, 0)) AS credit, count(*) AS choices
        FROM others GROUP BY ALL
    """).write.format("delta").mode("overwrite").save(str(folder / "sql_influences"))
    return spark.read.format("delta").load(str(folder / "sql_influences"))
