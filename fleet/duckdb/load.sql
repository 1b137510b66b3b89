-- Turns exports/release=NAME/*.jsonl[.gz] into parquet/release=NAME/day=DATE/ and parquet-recordings/,
-- replacing what was there. A line that is cut short or isn't JSON stops the load.
CREATE OR REPLACE TEMPORARY VIEW exported AS
SELECT * FROM read_json('exports/release=*/*.jsonl*',
    format = 'newline_delimited', filename = 'export_file',
    hive_partitioning = true, hive_types_autocast = false,
    columns = {
        event: 'VARCHAR', gaps: 'VARCHAR[]', selection: 'VARCHAR', has_durations: 'BOOLEAN',
        host: 'VARCHAR', recording_id: 'VARCHAR', wall_time_ns: 'BIGINT',
        time_ns: 'BIGINT', duration_ns: 'BIGINT', blocked_ns: 'BIGINT',
        pid: 'INTEGER', tid: 'INTEGER', comm: 'VARCHAR', cpu: 'INTEGER', cgroup: 'VARCHAR',
        type: 'VARCHAR', kind: 'VARCHAR', mode: 'VARCHAR', access: 'VARCHAR',
        ip: 'VARCHAR', object: 'VARCHAR', function: 'VARCHAR', function_offset: 'BIGINT',
        source: 'VARCHAR',
        stack: 'STRUCT(ip VARCHAR, object VARCHAR, function VARCHAR, function_offset BIGINT, source VARCHAR)[]',
        address: 'VARCHAR', region: 'VARCHAR', file: 'VARCHAR', file_offset: 'BIGINT',
        section: 'VARCHAR', variable: 'VARCHAR', variable_offset: 'BIGINT', page_size: 'BIGINT',
        refault: 'BOOLEAN', released_by: 'VARCHAR', released_in: 'VARCHAR', weight: 'BIGINT',
        cause: 'VARCHAR', runqueue_ns: 'BIGINT', throttled_ns: 'BIGINT',
        holder: 'VARCHAR', holder_call: 'VARCHAR',
        caller: 'VARCHAR', caller_source: 'VARCHAR',
        allocated_in: 'VARCHAR', allocated_source: 'VARCHAR', allocation_size: 'BIGINT',
        private_bytes: 'BIGINT'
    });

-- A recording that was delivered twice counts once, from the file that has the most of it.
-- Only its last line, the totals, has the gaps.
CREATE OR REPLACE TEMPORARY TABLE delivered AS
SELECT coalesce(recording_id, export_file) AS recording, export_file, release,
       min(host) AS host, min(wall_time_ns) AS wall_time_ns, max(gaps) AS gaps,
       max(selection) AS selection,
       coalesce(bool_or(has_durations), count(duration_ns) > 0) AS has_durations,
       row_number() OVER (PARTITION BY recording ORDER BY count(*) DESC, export_file) = 1 AS is_chosen
FROM exported
GROUP BY recording, export_file, release;

COPY (
    SELECT exported.* EXCLUDE (export_file, recording_id, event, gaps, selection, has_durations),
           delivered.recording AS recording_id,
           DATE '1970-01-01' + CAST(exported.wall_time_ns // 86400000000000 AS INTEGER) AS day
    FROM exported
    JOIN delivered ON delivered.export_file = exported.export_file
                  AND delivered.recording = coalesce(exported.recording_id, exported.export_file)
    WHERE is_chosen AND event IS DISTINCT FROM 'totals'
) TO 'parquet' (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (release, day), OVERWRITE);

-- From a recording with no faults, pgflt 0.1 exports nothing at all.
COPY (
    SELECT recording AS recording_id, release, host, wall_time_ns, gaps, selection, has_durations
    FROM delivered
    WHERE is_chosen
    UNION ALL BY NAME
    SELECT file AS recording_id, url_decode(regexp_extract(file, 'release=([^/]*)', 1)) AS release
    FROM glob('exports/release=*/*.jsonl*')
    WHERE file NOT IN (SELECT export_file FROM delivered)
) TO 'parquet-recordings' (FORMAT parquet, PARTITION_BY (release), OVERWRITE);
