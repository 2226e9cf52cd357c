-- One row for each run and group, from every run folder below the current one:
--   duckdb -c ".read runs.sql"
-- quantile_disc is the nearest rank, as edgesoak's own percentiles are.
WITH requests AS (
    SELECT *, parse_dirpath(filename) AS folder
    FROM read_json('**/requests.jsonl.zst', format = 'newline_delimited', filename = true, columns = {
        'group': 'VARCHAR', status: 'VARCHAR', request_sent_ms: 'DOUBLE', first_content_ms: 'DOUBLE'
    })
    WHERE "group" <> 'warmup'
), runs AS (
    SELECT run_id, agent.host AS host, config_id, parse_dirpath(filename) AS folder
    FROM read_json('**/manifest.json', filename = true, columns = {
        run_id: 'VARCHAR', agent: 'STRUCT(host VARCHAR)', config_id: 'VARCHAR'
    })
), verdicts AS (
    SELECT verdict, parse_dirpath(filename) AS folder
    FROM read_json('**/summary.json', filename = true, columns = {verdict: 'VARCHAR'})
)
SELECT
    host, run_id, config_id[1:8] AS config, verdict, "group",
    count(*) AS attempts,
    count(*) FILTER (status = 'success') AS successes,
    round(quantile_disc(first_content_ms - request_sent_ms, 0.5) FILTER (status = 'success'), 3) AS ttft_ms_p50,
    round(quantile_disc(first_content_ms - request_sent_ms, 0.95) FILTER (status = 'success'), 3) AS ttft_ms_p95
FROM requests JOIN runs USING (folder) LEFT JOIN verdicts USING (folder)
GROUP BY ALL
ORDER BY "group", ttft_ms_p95 DESC;
