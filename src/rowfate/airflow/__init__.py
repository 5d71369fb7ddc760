"""Airflow DAGs from a pipeline file. Importing this, and building a DAG, reads that file and nothing else.

`dags` lays out the graph, `tasks` is what each of its nodes does, and `connections` reads Airflow's connections.
"""

from importlib.util import find_spec

if find_spec("airflow") is None:
    raise ModuleNotFoundError("rowfate.airflow needs Apache Airflow. Install rowfate with its extra `airflow`.")

from rowfate.airflow.dags import ddl_dag, pipeline_dag, pipeline_group

__all__ = ["ddl_dag", "pipeline_dag", "pipeline_group"]
