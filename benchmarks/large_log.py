"""Generates a month of a large shop's clicks, with what real logs hold."""

from pathlib import Path

import duckdb

ITEMS = 200_000
SECONDS = 30 * 86_400
BLOCK = 4000  # events in a row, among which sessions interleave
BOT_SHARE = 0.002

EVENTS = f"""
    WITH drawn AS (
        SELECT hash(n, 1) % 1000 / 1000 AS kind,
               if(hash(n, 2) % 100000 < {BOT_SHARE * 100_000}, -1 - n // 1000000,
                  n // {BLOCK} * {BLOCK} + (1000 * pow(hash(hash(n, 3)) % 9973 / 9973, 2))::BIGINT) AS visit,
               pow({ITEMS}, sqrt(hash(hash(n, 4)) % 1000003 / 1000003))::BIGINT AS item,
               n * {SECONDS} // $count AS second
        -- One row in 200 is delivered twice.
        FROM (SELECT range - (range % 200 = 199)::INT AS n FROM range($count))
    )
    SELECT strftime(make_timestamp((1700000000 + second) * 1000000), '%Y-%m-%d %H:%M:%S UTC') AS event_time,
           CASE WHEN kind < 0.85 THEN 'view' WHEN kind < 0.93 THEN 'cart'
                WHEN kind < 0.97 THEN 'remove_from_cart' ELSE 'purchase' END AS event_type,
           10000000 + item AS product_id,
           'department' || item % 13 || '.shelf' || item % 601 AS category,
           if(item % 7 = 0, NULL, 'brand' || item % 3001) AS brand,
           ((499 + hash(item) % 20000 + 100 * (second // 864000)) / 100)::DECIMAL(9, 2) AS price,
           500000000 + hash(visit) % ($count // 12) AS user_id,
           md5(visit::TEXT)::UUID AS user_session
    FROM drawn
"""


def write_large_log(path: Path, count: int) -> Path:
    if not path.exists():
        partial = path.with_name(f"partial-{path.name}")
        duckdb.execute("SET enable_progress_bar = false")
        duckdb.execute(f"COPY ({EVENTS}) TO $path", {"count": count, "path": str(partial)})
        partial.rename(path)
    return path
