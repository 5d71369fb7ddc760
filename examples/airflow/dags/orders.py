"""A shop's orders: from Kafka into ClickHouse."""

from rowfate.airflow import pipeline_dag

dag = pipeline_dag("orders.yml", conn_id="clickhouse_conn", dag_id="orders_ingest", source_conn_id="orders_kafka")
