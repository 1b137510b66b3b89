-- Which of the program's own lines stall most? The top 20, with the host of the worst wait.
-- Lines move between releases, so each has its own rows. Faults with no caller are under the function
-- that faulted. `untimed` counts the faults that the stall time leaves out. `bytes` is null
-- unless every fault's is known.
WITH credited AS (
    SELECT release, coalesce(caller, function, object) AS code, caller_source, host, weight,
           private_bytes, duration_ns + coalesce(throttled_ns, 0) AS held_ns
    FROM faults
)
SELECT release, code, caller_source, sum(weight) AS faults,
       CASE WHEN count(private_bytes) = count(*) THEN sum(private_bytes * weight) END AS bytes,
       sum(held_ns * weight) AS stall_ns,
       sum(CASE WHEN held_ns IS NULL THEN weight ELSE 0 END) AS untimed,
       count(DISTINCT host) AS hosts, max_by(host, held_ns) AS worst_host
FROM credited
GROUP BY release, code, caller_source
ORDER BY stall_ns DESC NULLS LAST, faults DESC, release, code, caller_source
LIMIT 20;
