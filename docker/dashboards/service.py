"""The health of the service itself."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from docker.dashboards import parts


def _rate(name: str, by: str) -> str:
    return f"max by ({by}) (rate(tailchain_{name}[$__rate_interval]))"


def _fleet_rate(name: str) -> str:
    return f"sum({_rate(name, 'asset')})"


def dashboard() -> Dashboard:
    board = parts.board("Service", "The health of Tailchain itself.")
    running = {
        "API replicas": "count(tailchain_redis_up) or vector(0)",
        "Workers": "max(tailchain_workers)",
    }
    for title, query in running.items():
        board.with_panel(parts.number(title, query).mappings([parts.named_values(("0", "red"))]))
    reachable = parts.named_values(("down", "red"), ("up", "green"))
    used = "max by (node) (tailchain_redis_memory_used_bytes)"
    most = "max by (node) (tailchain_redis_memory_limit_bytes > 0)"
    waiting = "sum(max by (asset) (tailchain_refit_due))"
    buckets = f"sum by (le) ({_rate('http_request_duration_seconds_bucket', 'route, le')})"
    latency = {f"p{rank}": f"histogram_quantile(0.{rank}, {buckets})" for rank in (50, 99)}
    readings = {
        "taken": _fleet_rate("readings_total"),
        "rejected": _fleet_rate("rejected_total"),
        "rejected, of no asset": _rate("unattributed_rejected_total", ""),
    }
    requests = {"{{code}}": f"sum by (code) ({_rate('http_requests_total', 'route, code')})"}
    refits = {
        "published": f"60 * {_fleet_rate('refits_total')}",
        "failed": f"60 * {_fleet_rate('refit_failures_total')}",
    }
    durations = {
        "median": "quantile(0.5, max by (asset) (tailchain_refit_duration_seconds))",
        "longest": "max(tailchain_refit_duration_seconds)",
    }
    board.with_panel(parts.number("Redis", "max(tailchain_redis_up)").mappings([reachable]))
    board.with_panel(
        parts.number("Redis memory", f"max({used} / {most})", "percentunit")
        .thresholds(parts.limit(0.8))
        .no_value("No limit")
    )
    board.with_panel(parts.number("Assets", "max(tailchain_assets)"))
    board.with_panel(parts.number("Awaiting a fit", waiting))
    board.with_panel(parts.firing('asset=""'))
    for chart in (
        parts.chart("Readings a second", readings),
        parts.chart("Requests by status", requests, "reqps"),
        parts.chart("Time to answer", latency, "s"),
        parts.chart("Redis memory", {"used {{node}}": used, "limit {{node}}": most}, "bytes"),
        parts.chart("Fits a minute", refits),
        parts.chart("Time to fit", durations, "s"),
        parts.chart("Assets awaiting a fit", {"assets": waiting}),
        parts.chart(
            "Time to scrape",
            {"slowest": "max(scrape_duration_seconds and on (job, instance) tailchain_redis_up)"},
            "s",
        ),
    ):
        board.with_panel(chart.min(0))
    return board
