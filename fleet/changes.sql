-- What changed with this release? The 20 largest changes in faults, by function.
-- It needs a view `compared` of one row, with old_release and new_release. Figures are means over
-- the recordings of each release, so that a canary on three hosts compares with a fleet of thousands.
-- Stall time is a mean over the recordings that have durations. A release with none gives nulls.
WITH picked AS (
    SELECT faults.*, release = old_release AS is_old, release = new_release AS is_new
    FROM faults CROSS JOIN compared
    WHERE release IN (old_release, new_release)
), recordings AS (
    SELECT count(DISTINCT CASE WHEN is_old THEN recording_id END) AS old_all,
           count(DISTINCT CASE WHEN is_new THEN recording_id END) AS new_all,
           count(DISTINCT CASE WHEN is_old AND duration_ns IS NOT NULL THEN recording_id END) AS old_timed,
           count(DISTINCT CASE WHEN is_new AND duration_ns IS NOT NULL THEN recording_id END) AS new_timed
    FROM picked
), sums AS (
    SELECT object, function,
           sum(CASE WHEN is_old THEN weight ELSE 0 END) AS old_weight,
           sum(CASE WHEN is_new THEN weight ELSE 0 END) AS new_weight,
           coalesce(sum(CASE WHEN is_old THEN duration_ns * weight END), 0) AS old_ns,
           coalesce(sum(CASE WHEN is_new THEN duration_ns * weight END), 0) AS new_ns
    FROM picked
    GROUP BY object, function
), means AS (
    SELECT object, function,
           old_weight / nullif(old_all, 0) AS old_faults,
           new_weight / nullif(new_all, 0) AS new_faults,
           old_ns / nullif(old_timed, 0) AS old_stall_ns,
           new_ns / nullif(new_timed, 0) AS new_stall_ns
    FROM sums CROSS JOIN recordings
)
SELECT object, function,
       round(old_faults, 1) AS old_faults, round(new_faults, 1) AS new_faults,
       round(new_faults - old_faults, 1) AS change,
       CAST(round(old_stall_ns) AS BIGINT) AS old_stall_ns,
       CAST(round(new_stall_ns) AS BIGINT) AS new_stall_ns
FROM means
ORDER BY abs(change) DESC NULLS LAST, object, function
LIMIT 20;
