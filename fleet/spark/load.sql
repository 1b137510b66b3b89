-- Turns ${root}/exports/release=NAME/*.jsonl[.gz] into ${root}/parquet/release=NAME/day=DATE/,
-- replacing what was there. A line that is cut short or is not JSON stops the load.
CREATE OR REPLACE TEMPORARY VIEW exported (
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
    release STRING
) USING json OPTIONS (path '${root}/exports', pathGlobFilter '*.jsonl*', mode 'FAILFAST');

CREATE OR REPLACE TEMPORARY VIEW labelled AS
SELECT * EXCEPT (recording_id), input_file_name() AS export_file,
       coalesce(recording_id, input_file_name()) AS recording_id
FROM exported;

-- A recording that was delivered twice counts once, from the file that has the most of it.
CREATE OR REPLACE TEMPORARY VIEW chosen AS
SELECT recording_id, export_file
FROM (
    SELECT recording_id, export_file,
           row_number() OVER (PARTITION BY recording_id ORDER BY count(*) DESC, export_file) AS place
    FROM labelled
    GROUP BY recording_id, export_file
)
WHERE place = 1;

CREATE OR REPLACE TEMPORARY VIEW dated AS
SELECT * EXCEPT (export_file),
       date_from_unix_date(CAST(wall_time_ns DIV 86400000000000 AS INT)) AS day
FROM labelled JOIN chosen USING (recording_id, export_file);

-- The table is only a way to write partitions. Dropping it leaves its files, for the next load to replace.
SET spark.sql.legacy.allowNonEmptyLocationInCTAS = true;
DROP TABLE IF EXISTS pgflt_parquet;
CREATE TABLE pgflt_parquet USING parquet PARTITIONED BY (release, day)
OPTIONS (compression 'zstd') LOCATION '${root}/parquet'
AS SELECT * FROM dated;
