-- Why were faults slow, and who held the lock? The top 20 by stall, with the host of the worst wait.
-- A holder is its thread's name, since ids differ from run to run. The row whose cause is null has
-- the slow faults of recordings in which causes weren't sought.
WITH slow AS (
    SELECT cause, regexp_replace(holder, '/[0-9]+$', '') AS holder, holder_call, host, weight,
           duration_ns + coalesce(throttled_ns, 0) AS held_ns
    FROM faults
)
SELECT cause, holder, holder_call, sum(weight) AS faults, sum(held_ns * weight) AS stall_ns,
       count(DISTINCT host) AS hosts, max(held_ns) AS max_ns, max_by(host, held_ns) AS worst_host
FROM slow
WHERE held_ns >= 50000
GROUP BY cause, holder, holder_call
ORDER BY stall_ns DESC, cause, holder, holder_call
LIMIT 20;
