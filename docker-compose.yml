# Run `sh docker/make-secrets.sh` once, then `docker compose up -d`. See docs/operations.md.
name: tailchain

x-service: &service
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-tailchain: &tailchain
  <<: *service
  build: { context: ., dockerfile: docker/Dockerfile }
  init: true
  stop_grace_period: 20s
  tmpfs: ["/tmp:mode=1777,size=512m"]
  depends_on:
    redis: { condition: service_healthy }

x-redis-client: &redis-client
  TAILCHAIN_REDIS_URL: redis://redis:6379
  TAILCHAIN_REDIS_PASSWORD_FILE: /run/secrets/redis_password

x-health: &health
  interval: 15s
  timeout: 10s
  retries: 4
  start_period: 5m # to compile kernels for another CPU, or to load a large Redis

services:
  gateway:
    <<: *service
    image: haproxy:3.2.26-alpine
    user: haproxy
    stop_signal: SIGTERM
    ulimits: { nofile: 16384 }
    ports: ["${PUBLISH_ADDRESS:-127.0.0.1}:${API_PORT:-8000}:8000"]
    volumes: ["./docker/gateway/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:8000/gateway-health"]

  api:
    <<: *tailchain
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    deploy: { replicas: "${API_REPLICAS:-1}" }
    networks: [default, store]
    environment:
      <<: *redis-client
      TAILCHAIN_CONFIG: /etc/tailchain/tailchain.toml
      TAILCHAIN_TOKEN_FILE: /run/secrets/operator_token
      TAILCHAIN_SEND_TOKEN_FILE: /run/secrets/send_token
      TAILCHAIN_READ_TOKEN_FILE: /run/secrets/read_token
      TAILCHAIN_MQTT: '{"url": null}' # or each replica would subscribe, and take the others' session
    secrets: [redis_password, operator_token, send_token, read_token]
    volumes: ["./docker/tailchain.toml:/etc/tailchain/tailchain.toml:ro"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - >-
          import http.client as h; c = h.HTTPConnection('127.0.0.1:8000');
          c.request('GET', '/readyz'); exit(c.getresponse().status != 200)

  worker:
    <<: *tailchain
    command: [worker]
    deploy: { replicas: "${WORKER_REPLICAS:-1}" }
    networks: [store]
    environment: *redis-client
    secrets: [redis_password]
    healthcheck:
      <<: *health
      test: [CMD, tailchain, worker, --check]
      interval: 1m

  mqtt:
    <<: *tailchain
    profiles: [mqtt]
    command: [mqtt]
    networks: [default, store]
    environment:
      <<: *redis-client
      TAILCHAIN_CONFIG: /etc/tailchain/tailchain.toml
      TAILCHAIN_MQTT__PASSWORD: ${MQTT_PASSWORD:-}
    secrets: [redis_password]
    volumes:
      - ./docker/tailchain.toml:/etc/tailchain/tailchain.toml:ro
      - ./docker/secrets/mqtt:/etc/tailchain/mqtt:ro
    healthcheck:
      <<: *health
      test: [CMD, tailchain, mqtt, --check]
      interval: 1m

  simulator:
    <<: *tailchain
    profiles: [demo]
    command: [simulate, --url, "http://gateway:8000"]
    environment:
      TAILCHAIN_TOKEN_FILE: /run/secrets/operator_token
    secrets: [operator_token]
    depends_on:
      api: { condition: service_healthy }
      gateway: { condition: service_healthy }

  redis:
    <<: *service
    image: redis:8.8.3-alpine
    user: redis
    entrypoint: [sh, /etc/tailchain/redis.sh]
    command: [serve]
    stop_grace_period: 1m
    networks: [store]
    environment:
      REDIS_MAXMEMORY: ${REDIS_MAXMEMORY:-2gb}
    secrets: [redis_password]
    volumes:
      - ./docker/redis/redis.sh:/etc/tailchain/redis.sh:ro
      - ./app/tailchain/store/redis/mend-log.sh:/etc/tailchain/mend-log.sh:ro
      - redis:/data
    healthcheck:
      <<: *health
      test: [CMD, sh, /etc/tailchain/redis.sh, check]

  # Prometheus and Alertmanager ask for no password, so they are not published. Grafana shows both.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.5
    user: nobody
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=${METRICS_RETENTION:-90d}
      - --storage.tsdb.retention.size=${METRICS_DISK:-20GB}
    stop_grace_period: 1m
    secrets: [read_token]
    volumes:
      - ./docker/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    user: nobody
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
    volumes:
      - ./docker/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.4.3
    user: "472"
    ports: ["${PUBLISH_ADDRESS:-127.0.0.1}:${GRAFANA_PORT:-3000}:3000"]
    tmpfs: ["/tmp:mode=1777,size=128m"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana_password
      GF_SERVER_ROOT_URL: ${GRAFANA_URL:-http://localhost:${GRAFANA_PORT:-3000}}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/tailchain/dashboards/fleet.json
      # Without it, a quote in an asset's name ends the string in the dashboards' queries.
      GF_FEATURE_TOGGLES_ENABLE: prometheusSpecialCharsInLabelValues
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    secrets: [grafana_password]
    volumes:
      - ./docker/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./docker/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./docker/grafana/dashboards:/etc/tailchain/dashboards:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  store: { internal: true }

volumes:
  redis:
  prometheus:
  alertmanager:
  grafana:

secrets:
  operator_token: { file: docker/secrets/operator_token }
  send_token: { file: docker/secrets/send_token }
  read_token: { file: docker/secrets/read_token }
  redis_password: { file: docker/secrets/redis_password }
  grafana_password: { file: docker/secrets/grafana_password }
