-- The functions that used the most CPU time in the last day, over all hosts: in themselves, and
-- with what they called. A function that is twice in a stack counts once.
SELECT
    name,
    round(sumIf(period, name = symbol) / 1e9, 3) AS self_seconds,
    round(sum(period) / 1e9, 3) AS total_seconds,
    uniqExact(host) AS hosts
FROM percore_samples
ARRAY JOIN arrayDistinct(stack) AS name
WHERE event LIKE 'cpu-clock%' AND time > now() - 86400
GROUP BY name
ORDER BY self_seconds DESC, total_seconds DESC, name
LIMIT 50
