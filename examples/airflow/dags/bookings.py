"""Airline bookings: from the airline's PostgreSQL database into STG, and from there into ODS."""

from rowfate.airflow import ddl_dag, pipeline_dag

ddl = ddl_dag("bookings.yml", conn_id="greenplum_conn", dag_id="bookings_ods_ddl")

stage = pipeline_dag(
    "bookings.yml",
    conn_id="greenplum_conn",
    dag_id="bookings_to_gp_stage",
    source_conn_id="bookings_source",
    only="land",
)

ods = pipeline_dag("bookings.yml", conn_id="greenplum_conn", dag_id="bookings_to_gp_ods", only="load")
