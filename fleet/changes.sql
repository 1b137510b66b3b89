-- What changed with this release? The 20 largest changes in faults, by function.
-- It needs a view `compared` of one row, with old_release and new_release. Figures are means over
-- the recordings of each release, so that a canary on three hosts compares with a fleet of thousands.
-- Stall time is a mean over the recordings that have durations. A release with none gives nulls.
-- The last columns say how many recordings the means are over, and how many were left out.
WITH picked AS (
    SELECT recording_id, gaps, release = old_release AS is_old, release = new_release AS is_new,
           -- An export of pgflt 0.1 has no totals. Among exports that do, it may be half of one.
           CASE WHEN gaps IS NULL THEN count(gaps) OVER (PARTITION BY release) = 0
                ELSE NOT (array_contains(gaps, 'cut') OR array_contains(gaps, 'unobserved') OR
                          array_contains(gaps, 'lost') OR array_contains(gaps, 'lost-mappings') OR
                          array_contains(gaps, 'window'))
           END AS is_whole,
           -- What it was able, or asked, to see.
           concat_ws(' ', selection,
                     CASE WHEN array_contains(gaps, 'filtered') THEN 'filtered' END,
                     CASE WHEN array_contains(gaps, 'user-only') THEN 'user-only' END,
                     CASE WHEN array_contains(gaps, 'privileged-exec') THEN 'privileged-exec' END,
                     CASE WHEN array_contains(gaps, 'children-left-out') THEN 'children' END) AS scope,
           coalesce(has_durations, bool_or(has_durations) OVER (PARTITION BY release)) AS is_timed
    FROM recordings CROSS JOIN compared
    WHERE release IN (old_release, new_release)
), common AS (
    -- Like is compared with like: the commonest scope, of those that both releases have.
    SELECT scope
    FROM picked
    WHERE is_whole
    GROUP BY scope
    ORDER BY bool_or(is_old) AND bool_or(is_new) DESC, count(*) DESC, scope
    LIMIT 1
), judged AS (
    SELECT recording_id, is_timed,
           is_old AND is_whole AND common.scope IS NOT NULL AS is_old,
           is_new AND is_whole AND common.scope IS NOT NULL AS is_new
    FROM picked LEFT JOIN common ON picked.scope = common.scope
), counts AS (
    SELECT count(CASE WHEN is_old THEN 1 END) AS old_recordings,
           count(CASE WHEN is_new THEN 1 END) AS new_recordings,
           count(CASE WHEN is_old AND is_timed THEN 1 END) AS old_timed,
           count(CASE WHEN is_new AND is_timed THEN 1 END) AS new_timed,
           count(CASE WHEN NOT (is_old OR is_new) THEN 1 END) AS left_out
    FROM judged
), sums AS (
    SELECT object, function,
           sum(CASE WHEN is_old THEN weight ELSE 0 END) AS old_weight,
           sum(CASE WHEN is_new THEN weight ELSE 0 END) AS new_weight,
           coalesce(sum(CASE WHEN is_old THEN held_ns * weight END), 0) AS old_ns,
           coalesce(sum(CASE WHEN is_new THEN held_ns * weight END), 0) AS new_ns
    FROM (SELECT *, duration_ns + coalesce(throttled_ns, 0) AS held_ns FROM faults)
    JOIN judged USING (recording_id)
    GROUP BY object, function
), means AS (
    SELECT object, function, old_recordings, new_recordings, left_out,
           old_weight / nullif(old_recordings, 0) AS old_faults,
           new_weight / nullif(new_recordings, 0) AS new_faults,
           old_ns / nullif(old_timed, 0) AS old_stall_ns,
           new_ns / nullif(new_timed, 0) AS new_stall_ns
    FROM sums CROSS JOIN counts
)
SELECT object, function,
       round(old_faults, 1) AS old_faults, round(new_faults, 1) AS new_faults,
       round(new_faults - old_faults, 1) AS change,
       CAST(round(old_stall_ns) AS BIGINT) AS old_stall_ns,
       CAST(round(new_stall_ns) AS BIGINT) AS new_stall_ns,
       old_recordings, new_recordings, left_out
FROM means
ORDER BY abs(change) DESC NULLS LAST, coalesce(old_faults, new_faults) DESC NULLS LAST,
         object, function
LIMIT 20;
