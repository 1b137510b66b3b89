-- Turns exports/release=NAME/*.jsonl[.gz] into parquet/release=NAME/day=DATE/, replacing what was there.
-- A line that is cut short or isn't JSON stops the load.
CREATE OR REPLACE TEMPORARY VIEW exported AS
SELECT * FROM read_json('exports/release=*/*.jsonl*',
    format = 'newline_delimited', filename = 'export_file',
    hive_partitioning = true, hive_types_autocast = false,
    columns = {
        host: 'VARCHAR', recording_id: 'VARCHAR', wall_time_ns: 'BIGINT',
        time_ns: 'BIGINT', duration_ns: 'BIGINT', blocked_ns: 'BIGINT',
        pid: 'INTEGER', tid: 'INTEGER', comm: 'VARCHAR', cpu: 'INTEGER', cgroup: 'VARCHAR',
        type: 'VARCHAR', kind: 'VARCHAR', mode: 'VARCHAR', access: 'VARCHAR',
        ip: 'VARCHAR', object: 'VARCHAR', function: 'VARCHAR', function_offset: 'BIGINT',
        source: 'VARCHAR',
        stack: 'STRUCT(ip VARCHAR, object VARCHAR, function VARCHAR, function_offset BIGINT, source VARCHAR)[]',
        address: 'VARCHAR', region: 'VARCHAR', file: 'VARCHAR', file_offset: 'BIGINT',
        section: 'VARCHAR', variable: 'VARCHAR', variable_offset: 'BIGINT', page_size: 'BIGINT',
        refault: 'BOOLEAN', released_by: 'VARCHAR', released_in: 'VARCHAR', weight: 'BIGINT'
    });

-- A recording that was delivered twice counts once, from the file that has the most of it.
CREATE OR REPLACE TEMPORARY TABLE chosen AS
SELECT coalesce(recording_id, export_file) AS recording, export_file
FROM exported
GROUP BY recording, export_file
QUALIFY row_number() OVER (PARTITION BY recording ORDER BY count(*) DESC, export_file) = 1;

COPY (
    SELECT exported.* EXCLUDE (export_file, recording_id), chosen.recording AS recording_id,
           DATE '1970-01-01' + CAST(wall_time_ns // 86400000000000 AS INTEGER) AS day
    FROM exported
    JOIN chosen ON chosen.export_file = exported.export_file
               AND chosen.recording = coalesce(exported.recording_id, exported.export_file)
) TO 'parquet' (FORMAT parquet, COMPRESSION zstd, PARTITION_BY (release, day), OVERWRITE);
