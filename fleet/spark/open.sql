-- Gives the questions their tables. A release such as 1.10 must stay text.
SET spark.sql.sources.partitionColumnTypeInference.enabled = false;
CREATE TEMPORARY VIEW faults USING parquet OPTIONS (path '${root}/parquet');
CREATE TEMPORARY VIEW recordings USING parquet OPTIONS (path '${root}/parquet-recordings');
