"""The Grafana dashboards. `python -m docker.dashboards` writes their JSON."""
