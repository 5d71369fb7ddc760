# UNTRIED: this file passes `docker compose config`, but it has never been started.
#
# The example DAGs on Greenplum, a ClickHouse server and Kafka, with a day of sample data:
#   docker compose -f examples/airflow/compose.yml up --build     (Airflow is at http://127.0.0.1:8080)
#   docker compose -f examples/airflow/compose.yml down --volumes
# The passwords are public and Airflow asks for none, so only its port is published, and only on loopback.
name: rowfate

x-rowfate: &rowfate
  build:
    context: ../..
    dockerfile_inline: |
      FROM apache/airflow:3.3.2
      COPY --chown=airflow:root pyproject.toml README.md LICENSE /opt/rowfate/
      COPY --chown=airflow:root pipelines /opt/rowfate/pipelines
      COPY --chown=airflow:root src /opt/rowfate/src
      RUN pip install --no-cache-dir apache-airflow==3.3.2 "/opt/rowfate[airflow,kafka]"

services:
  airflow:
    <<: *rowfate
    command: standalone
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./dags:/opt/airflow/dags:ro"]
    environment:
      AIRFLOW__CORE__COMPRESS_SERIALIZED_DAGS: "true" # See services.py.
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      AIRFLOW__CORE__PARALLELISM: "4"
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "true"
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: &metadata postgresql+psycopg://airflow:example@metadata/airflow
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN_ASYNC: *metadata
      AIRFLOW_CONN_BOOKINGS_SOURCE: postgres://airline:example@airline/airline
      AIRFLOW_CONN_GREENPLUM_CONN: postgres://gpadmin:example@greenplum:5432/demo
      AIRFLOW_CONN_CLICKHOUSE_CONN: clickhouse://rowfate:example@clickhouse:8123
      AIRFLOW_CONN_ORDERS_KAFKA: kafka://kafka:9092
    depends_on:
      metadata: {condition: service_healthy}
      greenplum: {condition: service_healthy}
      clickhouse: {condition: service_healthy}
      sample-bookings: {condition: service_started}
      sample-orders: {condition: service_started}

  sample-bookings:
    <<: *rowfate
    entrypoint: [python, -m, rowfate.samples, bookings, --faults=0.01, "--postgres=postgresql://airline:example@airline"]
    depends_on:
      airline: {condition: service_healthy}

  sample-orders:
    <<: *rowfate
    entrypoint: [python, -m, rowfate.samples, orders, --faults=0.01, "--brokers=kafka:9092"]
    depends_on:
      kafka: {condition: service_healthy}

  metadata: &postgres
    image: postgres:17
    environment: {POSTGRES_USER: airflow, POSTGRES_PASSWORD: example}
    healthcheck: &patiently
      test: [CMD, pg_isready, --host=127.0.0.1]
      interval: 5s
      retries: 60

  airline:
    <<: *postgres
    environment: {POSTGRES_USER: airline, POSTGRES_PASSWORD: example}

  greenplum:
    # A community image, with the database demo.
    image: woblerr/greenplum:6.27.1
    environment: {GREENPLUM_PASSWORD: example}
    healthcheck:
      <<: *patiently
      test:
        - CMD
        - bash
        - -c
        - >-
          source /usr/local/greenplum-db/greenplum_path.sh &&
          PGPASSWORD=example psql --host=greenplum --username=gpadmin demo --command='SELECT 1'

  clickhouse:
    image: clickhouse/clickhouse-server:26.8
    environment: {CLICKHOUSE_USER: rowfate, CLICKHOUSE_PASSWORD: example}
    healthcheck:
      <<: *patiently
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    healthcheck:
      <<: *patiently
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, "--bootstrap-server=kafka:9092", --list]
