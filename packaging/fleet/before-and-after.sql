-- Each function's own CPU time in the hour before a change and in the hour after it. Put the time
-- of the change in the first line. A difference within two standard deviations is marked as noise.
WITH toDateTime('2026-01-01 12:00:00') AS changed
SELECT
    symbol,
    round(sumIf(period, time < changed) / 1e9, 3) AS before_seconds,
    round(sumIf(period, time >= changed) / 1e9, 3) AS after_seconds,
    round(after_seconds - before_seconds, 3) AS growth_seconds,
    abs(growth_seconds) <= 2 * sum(period) / 1e9 / sqrt(sum(samples)) AS is_noise
FROM percore_samples
WHERE event LIKE 'cpu-clock%' AND time >= changed - 3600 AND time < changed + 3600
GROUP BY symbol
ORDER BY abs(growth_seconds) DESC, symbol
LIMIT 50
