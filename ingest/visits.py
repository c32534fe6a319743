"""Groups events into sessions, without those that were delivered twice.

It leaves these tables:
- `visits`: the `row`, `fact` and `moment` of each event, and its `session`;
- `starts`: for each session, its `place` among all, its `first_row`, its `start` and its `length`;
- `bots`: the sessions that are too long to be in `starts`.
"""

from bipnet.bundle.errors import DataError
from bipnet.ingest.columns import plain_name
from bipnet.ingest.events import Events, example
from bipnet.ingest.loading import require_rows
from bipnet.ingest.report import such_as
from bipnet.ingest.times import DAY, HOURS

MOST_BOTS = 0.1  # of the sessions


def group_sessions(events: Events, longest: int) -> None:
    """Sessions come in the order of their first events. File order breaks ties."""
    database = events.table.database
    if _has_times_of_day(events):
        _drop_repeated(events)
    _cut(events)
    database.run(
        """CREATE TABLE lengths AS
           SELECT session, min(struct_pack(moment, "row")) AS first, min(seconds) AS start,
                  count(*) AS length
           FROM visits GROUP BY session"""
    )
    database.run(f"CREATE TABLE bots AS FROM lengths WHERE length > {longest}")
    _report_bots(events, longest)
    database.run(
        f"""CREATE TABLE starts AS
           SELECT session, (row_number() OVER (ORDER BY first.moment, first.row) - 1)::INTEGER AS place,
                  first.row AS first_row, start, length FROM lengths WHERE length <= {longest};
           DROP TABLE lengths"""
    )
    require_rows(events.table)


def ordered(events: Events, columns: str, joined: str) -> str:
    """A query for the events of all sessions, one after another. `joined` has `fact` and `item`."""
    within = "moment, row"
    if events.table.settings.shuffle_baskets:
        # It depends on nothing but the session and its items, so each night's export shuffles alike.
        turn = "row_number() OVER (PARTITION BY session, item ORDER BY moment, row)"
        within = f"md5_number(concat_ws('/', session, {turn}, item))"
    return f"""SELECT {columns} FROM visits JOIN starts USING (session) JOIN {joined} USING (fact)
               ORDER BY place, {within}"""


def _drop_repeated(events: Events) -> None:
    database = events.table.database
    (count,) = database.row(
        f"""CREATE TABLE repeated AS SELECT row FROM events WHERE has_clock AND {events.clock} NOT NULL
            QUALIFY row_number() OVER (PARTITION BY who, {events.clock}, sameness ORDER BY row) > 1"""
    )
    if count:
        (row,) = database.row("SELECT min(row) FROM repeated")
        events.table.report.drop(count, "delivered twice", example(database, row))
        database.run("DELETE FROM events WHERE row IN (FROM repeated)")


def _cut(events: Events) -> None:
    database, report, settings = events.table.database, events.table.report, events.table.settings
    moment = f"coalesce({events.clock}, moment)"
    visits = f"SELECT row, fact, {moment} AS moment, {events.clock} AS seconds, who, is_visitor FROM events"
    count, row = database.row("SELECT count(*), min(row) FROM events WHERE is_visitor")
    if count and not events.has_clock:
        if not report.has("session"):
            raise DataError(
                f"{report.file}: has visitors but no sessions, and no clock times to cut their visits by; "
                "pass --time-column, or --session-column to take each visitor as one session"
            )
        report.drop(count, "no session", example(database, row))
    if not (count and events.has_clock):
        database.run(f"CREATE VIEW visits AS SELECT *, who AS session FROM ({visits}) WHERE NOT is_visitor")
        return
    report.note(count, f"with a visitor but no session: cut after {settings.session_gap:g} idle minutes")
    database.run(
        f"""CREATE TABLE visits AS
            SELECT row, fact, moment, seconds, who AS session FROM ({visits}) WHERE NOT is_visitor
            UNION ALL
            SELECT row, fact, moment, seconds,
                   xor(who, (sum(opens) OVER (PARTITION BY who ORDER BY moment))::BIGINT)
            FROM (SELECT *, coalesce(moment - lag(moment) OVER (PARTITION BY who ORDER BY moment)
                                     > {settings.session_gap * 60}, true)::INTEGER AS opens
                  FROM ({visits}) WHERE is_visitor)"""
    )


def _has_times_of_day(events: Events) -> bool:
    """Dates are often stored as the times of their midnights, local ones too."""
    units = {
        plain_name(name) for source in events.table.report.sources for name in source.columns.get("time", ())
    }
    if not events.has_clock or f"'{HOURS}'" in events.clock or units & {"hour", "minute"} == {"hour"}:
        return False
    earliest, latest, span = events.table.database.row(
        f"""SELECT min(seconds % {DAY}), max(seconds % {DAY}), max(seconds) - min(seconds)
            FROM (SELECT {events.clock} AS seconds FROM events)"""
    )
    local_midnights = span >= 2 * DAY and earliest % 900 == 0 and latest - earliest in {0, 3600, DAY - 3600}
    return bool(latest) and not local_midnights


def _report_bots(events: Events, longest: int) -> None:
    database, report = events.table.database, events.table.report
    bots, rows, row, sessions = database.row(
        "SELECT count(*), sum(length), arg_max(first.row, length), (SELECT count(*) FROM lengths) FROM bots"
    )
    if not bots:
        return
    (owner,) = database.row(f"SELECT owner FROM log_rows WHERE rowid = {row}")
    if bots == sessions or (bots > max(2, sessions * MOST_BOTS) and rows > report.kept / 2):
        raise DataError(
            f"{report.file}: {bots:,} of {sessions:,} sessions have over {longest:,} events{such_as(owner)}; "
            "check --session-column (for visitors' IDs, use --visitor-column), or raise --max-session-events"
        )
    report.drop(rows, f"in {bots:,} session(s) of over {longest:,} events, taken for bots", owner)
