-- Turns ${root}/exports/release=NAME/*.jsonl[.gz] into ${root}/parquet/release=NAME/day=DATE/ and
-- ${root}/parquet-recordings/, replacing what was there. A line that is cut short or is not JSON stops the load.
SET spark.sql.sources.partitionColumnTypeInference.enabled = false;
CREATE OR REPLACE TEMPORARY VIEW exported (
    event STRING, gaps ARRAY<STRING>, selection STRING, has_durations BOOLEAN,
    host STRING, recording_id STRING, wall_time_ns BIGINT,
    time_ns BIGINT, duration_ns BIGINT, blocked_ns BIGINT,
    pid INT, tid INT, comm STRING, cpu INT, cgroup STRING,
    type STRING, kind STRING, mode STRING, access STRING,
    ip STRING, object STRING, function STRING, function_offset BIGINT,
    source STRING,
    stack ARRAY<STRUCT<ip: STRING, object: STRING, function: STRING, function_offset: BIGINT, source: STRING>>,
    address STRING, region STRING, file STRING, file_offset BIGINT,
    section STRING, variable STRING, variable_offset BIGINT, page_size BIGINT,
    refault BOOLEAN, released_by STRING, released_in STRING, weight BIGINT,
    cause STRING, runqueue_ns BIGINT, throttled_ns BIGINT, holder STRING, holder_call STRING,
    caller STRING, caller_source STRING,
    allocated_in STRING, allocated_source STRING, allocation_size BIGINT, private_bytes BIGINT,
    release STRING
) USING json OPTIONS (path '${root}/exports', pathGlobFilter '*.jsonl*', mode 'FAILFAST');

CREATE OR REPLACE TEMPORARY VIEW labelled AS
SELECT * EXCEPT (recording_id), input_file_name() AS export_file,
       coalesce(recording_id, input_file_name()) AS recording_id
FROM exported;

-- A recording that was delivered twice counts once, from the file that has the most of it.
-- Only its last line, the totals, has the gaps.
CREATE OR REPLACE TEMPORARY VIEW delivered AS
SELECT recording_id, export_file, release,
       min(host) AS host, min(wall_time_ns) AS wall_time_ns, max(gaps) AS gaps,
       max(selection) AS selection,
       coalesce(bool_or(has_durations), count(duration_ns) > 0) AS has_durations,
       row_number() OVER (PARTITION BY recording_id ORDER BY count(*) DESC, export_file) = 1 AS is_chosen
FROM labelled
GROUP BY recording_id, export_file, release;
CACHE TABLE delivered;

CREATE OR REPLACE TEMPORARY VIEW dated AS
SELECT * EXCEPT (export_file, event, gaps, selection, has_durations),
       date_from_unix_date(CAST(wall_time_ns DIV 86400000000000 AS INT)) AS day
FROM labelled
JOIN (SELECT recording_id, export_file FROM delivered WHERE is_chosen) USING (recording_id, export_file)
WHERE event IS DISTINCT FROM 'totals';

-- From a recording with no faults, pgflt 0.1 exports nothing at all.
CREATE OR REPLACE TEMPORARY VIEW files USING binaryFile
OPTIONS (path '${root}/exports', pathGlobFilter '*.jsonl*');

CREATE OR REPLACE TEMPORARY VIEW listed AS
SELECT recording_id, release, host, wall_time_ns, gaps, selection, has_durations
FROM delivered
WHERE is_chosen
UNION ALL
SELECT export_file, release, NULL, NULL, NULL, NULL, NULL
FROM (SELECT input_file_name() AS export_file, release FROM files)
ANTI JOIN delivered USING (export_file);

-- The tables are only a way to write partitions. Dropping one leaves its files, for the next load to replace.
SET spark.sql.legacy.allowNonEmptyLocationInCTAS = true;
DROP TABLE IF EXISTS pgflt_parquet;
CREATE TABLE pgflt_parquet USING parquet PARTITIONED BY (release, day)
OPTIONS (compression 'zstd') LOCATION '${root}/parquet'
AS SELECT * FROM dated;
DROP TABLE IF EXISTS pgflt_recordings;
CREATE TABLE pgflt_recordings USING parquet PARTITIONED BY (release) LOCATION '${root}/parquet-recordings'
AS SELECT * FROM listed;
