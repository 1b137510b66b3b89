-- Which functions stall most, and on which hosts? The top 20, with the 5 worst hosts of each.
-- Stall time is null where no fault was timed, and `untimed` counts the faults that it leaves out.
-- `with_gaps` counts the host's recordings that lack something, so that its sums aren't the whole.
WITH hosts AS (
    SELECT host AS known_host, count(CASE WHEN CAST(gaps AS STRING) <> '[]' THEN 1 END) AS with_gaps,
           count(gaps) = count(*) AS all_say
    FROM recordings
    GROUP BY host
), by_host AS (
    SELECT object, function, host,
           sum(weight) AS faults,
           sum(CASE WHEN duration_ns IS NULL THEN weight ELSE 0 END) AS untimed,
           sum((duration_ns + coalesce(throttled_ns, 0)) * weight) AS stall_ns
    FROM faults
    GROUP BY object, function, host
), with_fleet AS (
    SELECT *,
           sum(faults) OVER (PARTITION BY object, function) AS fleet_faults,
           sum(stall_ns) OVER (PARTITION BY object, function) AS fleet_stall_ns,
           row_number() OVER (PARTITION BY object, function
                              ORDER BY stall_ns DESC NULLS LAST, faults DESC, host) AS host_rank
    FROM by_host
), ranked AS (
    SELECT *,
           dense_rank() OVER (ORDER BY fleet_stall_ns DESC NULLS LAST, fleet_faults DESC,
                                       object, function) AS function_rank
    FROM with_fleet
)
SELECT object, function, fleet_stall_ns, host, faults, untimed, stall_ns,
       CASE WHEN with_gaps > 0 OR all_say THEN with_gaps END AS with_gaps
FROM ranked JOIN hosts ON host IS NOT DISTINCT FROM known_host
WHERE function_rank <= 20 AND host_rank <= 5
ORDER BY function_rank, host_rank;
