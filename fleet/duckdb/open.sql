-- Gives the questions their tables. A release such as 1.10 must stay text.
CREATE TEMPORARY VIEW faults AS
SELECT * FROM read_parquet('parquet/*/*/*.parquet', hive_partitioning = true,
                           hive_types = {release: 'VARCHAR', day: 'DATE'});
CREATE TEMPORARY VIEW recordings AS
SELECT * FROM read_parquet('parquet-recordings/*/*.parquet', hive_partitioning = true,
                           hive_types = {release: 'VARCHAR'});
