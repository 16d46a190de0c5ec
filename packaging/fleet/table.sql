-- Takes the rows of: percore export --format jsonl
CREATE TABLE IF NOT EXISTS percore_samples
(
    unix_ms UInt64,
    time_ns UInt64,
    host String,
    event String,
    state String,
    cpu Int32,
    pid Int32,
    tid Int32,
    comm String,
    samples UInt64,
    period UInt64,
    dso String,
    symbol String,
    stack Array(String),
    time DateTime MATERIALIZED toDateTime(intDiv(unix_ms, 1000))
)
ENGINE = MergeTree
PARTITION BY toDate(time)
ORDER BY (event, time, host)
