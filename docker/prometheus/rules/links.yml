# Where people reach Grafana and Tailchain's page. Alerts and dashboards take their links from here.
groups:
  - name: tailchain-links
    interval: 15s
    rules:
      - record: tailchain:links
        expr: vector(1)
        labels:
          grafana: http://localhost:3000
          page: http://localhost:8000
